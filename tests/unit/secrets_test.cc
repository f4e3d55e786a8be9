#include "record/secrets.h"

#include <gtest/gtest.h>

namespace jobmedic {
namespace {

TEST(Secrets, AreMaskedInText) {
  const std::string random(24, 'q');
  const std::vector<std::pair<std::string, std::string>> cases{
      {"+ export HF_TOKEN=abc", "+ export HF_TOKEN=***"},
      {R"({"api_key": "a b", "lr": 1})", R"({"api_key": "***", "lr": 1})"},
      {"Namespace(hub_token='xyz', seed=1)", "Namespace(hub_token='***', seed=1)"},
      {"run --db-password hunter2 --epochs 3", "run --db-password *** --epochs 3"},
      {"error: password: hunter2", "error: password: ***"},
      {"--opts db.password=hunter2", "--opts db.password=***"},
      {"redis://:p@ss@host/0", "redis://:***@host/0"},
      {"GET /x?a=1&token=abcdefgh&b=2", "GET /x?a=1&token=***&b=2"},
      {"Authorization: Basic dXNlcjpw", "Authorization: Basic ***"},
      {"using hf_" + random + ".", "using ***."},
      {"wandb login " + random, "wandb login ***"},
      {"密码：hunter2", "密码：***"},
  };
  for (const auto& [text, masked] : cases) EXPECT_EQ(SecretMask().mask_text(text), masked);
}

TEST(Secrets, TheWordsOfMachineLearningAreNot) {
  for (const char* text : {"max_tokens=512 tokenizer=bert pad_token_id=0", "eos_token='</s>' token: the",
                           "KeyError: 'key'", "use_auth_token=True", "Pass: 3, ms/token: 12.345678",
                           "https://example.com/a@b", "task-specific-finetuning-run"}) {
    EXPECT_EQ(SecretMask().mask_text(text), text);
  }
}

TEST(Secrets, ValuesAreRememberedFromArgumentsAndVariables) {
  SecretMask mask;
  mask.learn_variable("MY_SERVICE_SECRET", "correct horse");
  mask.learn_variable("GOOGLE_CREDENTIALS", "/etc/key.json");
  EXPECT_EQ(mask.mask_command({"x", "--token", "battery", "--use_auth_token", "--lr", "1"}),
            (Words{"x", "--token", "***", "--use_auth_token", "--lr", "1"}));
  EXPECT_EQ(mask.mask_text("correct horse battery /etc/key.json"), "*** *** /etc/key.json");
}

TEST(Secrets, APrivateKeyIsMaskedToItsEnd) {
  SecretMask mask;
  const std::string banner = "RSA PRIVATE KEY-----";
  EXPECT_EQ(mask.mask_line("-----BEGIN " + banner), "-----BEGIN " + banner);
  EXPECT_EQ(mask.mask_line("MIIEow"), "***");
  EXPECT_EQ(mask.mask_line("-----END " + banner), "-----END " + banner);
  EXPECT_EQ(mask.mask_line("done"), "done");
}

}  // namespace
}  // namespace jobmedic
