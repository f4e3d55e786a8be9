#include "record/secrets.h"

#include <gtest/gtest.h>

#include "record/event_mask.h"

namespace jobmedic {
namespace {

// Every secret here is made up.
constexpr std::string_view kValue = "Zq7kv93mWx41pt";

// A form has § where the secret stands.
std::string filled(std::string form, std::string_view value) {
  constexpr std::string_view kPlace = "§";
  for (auto at = form.find(kPlace); at != std::string::npos; at = form.find(kPlace, at + value.size()))
    form.replace(at, kPlace.size(), value);
  return form;
}

std::string masked_lines(std::string_view text, SecretMask mask = {}) {
  std::string masked;
  for (const auto line : split(text, '\n'))
    masked += (masked.empty() ? "" : "\n") + mask.mask_line(std::string(line));
  return masked;
}

void expect_masked(std::initializer_list<const char*> forms, std::string_view value = kValue) {
  for (const char* form : forms) {
    EXPECT_EQ(masked_lines(filled(form, value)), filled(form, kMask));
    EXPECT_EQ(masked_lines(filled(form, kMask)), filled(form, kMask));
  }
}

void expect_readable(std::initializer_list<const char*> texts) {
  for (const char* text : texts) EXPECT_EQ(masked_lines(text), text);
}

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

TEST(Secrets, InWhatPythonPrints) {
  expect_masked({
      "CalledProcessError: Command '['sh', '-c', 'exit 1', '--api-key', '§']' returned non-zero exit status",
      "Command 'mysql -u root -p§ db' returned non-zero exit status 1.",
      "argv: ['train.py', '--hf_token=§', '--lr', '0.1']",
      "['curl', '-s', '-u', 'bob:§', 'https://x.invalid']",
      R"({"args": ["--password", "§", "--seed", "1"]})",
      R"({"msg": "ran [\"a\", \"--token\", \"§\"]"})",
      "Namespace(lr=0.1, wandb_key='§', seed=1)",
      "Config(api_key=§, lr=0.1)",
      R"(    os.environ["HF_TOKEN"] = "§")",
      R"(    os.environ.setdefault("OPENAI_API_KEY", "§"))",
      R"(    wandb.login(key="§"))",
      R"(    login("§"))",
      R"(    requests.get(url, auth=("bob", "§")))",
      R"(    requests.get(url, auth=HTTPBasicAuth("bob", "§")))",
      R"(    assert password == "§")",
      "api_key=b'§'",
      "api_key: str = '§'",
      R"(api_key: Optional[str] = "§")",
      "password=SecretStr('§')",
      R"("api_keys": ["§", "§"], "lr": 1)",
      "dict_items([('api_key', '§'), ('lr', 1)])",
      "environ({'PATH': '/bin', 'AWS_SECRET_ACCESS_KEY': '§', 'A': 'b'})",
      R"(send: b'GET / HTTP/1.1\r\nAuthorization: Basic §\r\nX-Api-Key: §\r\nHost: x\r\n')",
      "{'Authorization': 'Bearer §', 'Accept': '*/*'}",
      "│ │ api_key = '§'   │ │",
      "['train.py',\n '--api-key',\n '§',\n '--lr']",
  });
  expect_readable({
      "Namespace(eos_token='</s>', pad_token='<pad>', max_new_tokens=64, hub_token=None)",
      "Namespace(token='<HUB_TOKEN>')",
      "    model = AutoModel.from_pretrained(name, token=args.token, use_auth_token=use_auth_token)",
      R"(    client = OpenAI(api_key=os.environ["OPENAI_API_KEY"], password=get_password()))",
      "    login(token=hf_token)",
      "    def connect(password: str, api_key: Optional[str] = None):",
      "    best = sorted(rows, key=lambda row: row[1])",
      "    url = 'https://x.invalid/?token=' + token + '&a=1'",
      "KeyError: 'HF_TOKEN'",
      R"(    name = self.whoami(token=token)["name"])",
      "    token = AddedToken(**token)",
      "    self.hub_token = token",
      "ValueError('token: expected a number')",
      R"({"pass": "all tests went through"})",
      R"(Missing key(s) in state_dict: "encoder.layer.0.attention.self.key.weight", "lm_head.weight".)",
      "target_modules=['query', 'key', 'value']",
      "['python', '-u', 'train.py', '--key', 'val_loss', '--eos_token', '<|im_end|>']",
      "{'score': 0.1, 'token': 2053, 'token_str': 'university'}",
      R"({"key": "BAC009S0002W0122", "wav": "a.wav"})",
      R"(  File "/usr/lib/python3.11/token.py", line 3, in get_password)",
      "c10::DispatchKey::AutogradCUDA",
      "Password: Traceback (most recent call last):",
  });
}

TEST(Secrets, InTablesAndDumps) {
  expect_masked({
      "  wandb_api_key ................................... §",
      "api_key.......§",
      "| api_key | § |",
      "│ hf_token   │ §   │",
      "api_key        §",
      "| name | api_key | lr |\n|---|---|---|\n| run | § | 0.1 |",
      R"({"name": "API_TOKEN", "value": "§"})",
      "{'Key': 'db_password', 'Value': '§'}",
      R"(<add key="Password" value="§"/>)",
      "<password>§</password>",
      R"({"value": "§", "name": "API_TOKEN"})",
      R"("api_keys": {"region": "eu-west-1", "openai": "§"})",
      "env:\n  - name: API_TOKEN\n    value: §\n  - name: LR\n    value: fast1234567",
      "api_keys:\n  - §\n  - \"§\"\nmodels:\n  - resnet50abc123",
      "\"api_keys\": [\n  \"§\"\n],\n\"other1234567abc\"",
      "password: |\n  §\nname: run",
      "args:\n- --token\n- §",
      R"(declare -x MY_PASSWORD="§")",
      "PGPASSWORD=§ psql -h db",
      "OPENAI_API_KEY_PROD=§",
      "[2026-01-02 03:04:05] INFO secretAccessKey: §",
      "//registry.invalid/:_authToken=§",
      "machine x.invalid login bob password §",
      "Incorrect API key provided: §. See the docs.",
      "Using token § for the upload",
      "API Key: §",
      "数据库密码：§，端口：3306",
  });
  expect_readable({
      "  tokenizer_type .................................. GPT2BPETokenizer",
      "  wandb_api_key ................................... None",
      "  eod_token ....................................... 50256",
      "| key | value |\n| lr | 0.1 |",
      "| token | count | share |\n| transformer | 12 | 0.5 |",
      "| api_key | None |",
      R"({"name": "TOKENIZERS_PARALLELISM", "value": "false"})",
      "credentials:\n  user: bob\n  region: eu-west-1",
      "PWD=/work/run1",
      "TOKEN_FILE=/run/secrets/token API_KEY_PATH=keys/a.txt",
      "HF_TOKEN= WANDB_MODE=offline",
      "HF_TOKEN=$HF_TOKEN PASSWORD=${DB_PASSWORD}",
      "cat: /run/secrets/api_key: Permission denied",
      "Invalid API key: please check your settings",
      "Token indices sequence length is longer than the maximum",
      R"(password authentication failed for user "bob")",
      "usage: train.py [-h] [--api-key API_KEY] [--token TOKEN]",
      "step 10 | loss/token: nan | tokens/s: 10234.5 | nll_token=2.345 | pass@1: 0.31 | forward pass: 12.3ms",
      "commit 3f786850e387550fdab836ed7e6dc881de23001b cache_key=3f786850e387550fdab836ed",
  });
}

TEST(Secrets, InWellKnownCommands) {
  expect_masked({
      "+ curl -u bob:§ https://x.invalid",
      R"(+ curl -H 'Authorization: Bearer §' -H "X-Api-Key: §" https://x.invalid)",
      R"(+ curl --header "PRIVATE-TOKEN: §" https://x.invalid)",
      "+ /usr/bin/mysql -u root -p§ db",
      "+ curl -sSu bob:§ x.invalid",
      "CREATE USER bob IDENTIFIED BY '§';",
      "+ mysqldump -p'§' db",
      "+ docker login -u bob -p § x.invalid",
      "+ echo § | docker login -u bob --password-stdin",
      "+ aws configure set aws_secret_access_key §",
      "+ sshpass -p § ssh -p 2222 node1",
      "+ huggingface-cli login --token §",
      "+ hf auth login --token §",
      "+ wandb login --relogin §",
      "+ redis-cli -h db -a § ping",
      "+ ossutil64 config -e oss.invalid -i § -k §",
      "+ mc alias set store https://s3.invalid bob §",
      "+ twine upload -u __token__ -p § dist/a.whl",
      "+ unzip -P § data.zip",
      "+ python job.py -u bob:§ --key §",
      R"(+ bash -c "docker login -p § x.invalid")",
      "python train.py --password \\\n  § --lr 1",
  });
  expect_readable({
      "+ mkdir -p checkpoints/run1",
      "+ docker run -p 8080:80 -u 1000:1000 image",
      "+ mysql -u root -p mydatabase",
      "+ sshpass -f pw.txt ssh -p 2222 node1",
      "+ sort --key 2,3 -k 1 results.txt",
      "+ python -u train.py --key eval/accuracy_top1 --metric_key mAP50-95 --max_tokens 4096",
      "+ python select.py --key ResNet50Backbone --ssh-key ~/.ssh/id_ed25519 --use_auth_token -b 8",
      "+ aws configure set region eu-west-1",
      "+ aws s3api get-object --key data/3f786850e387550fdab8.tar out.tar",
      "+ curl -u bob https://x.invalid",
      "Run wandb login to sync, or `huggingface-cli login` first",
      "the flag --token is required",
  });
}

TEST(Secrets, InAddresses) {
  expect_masked({
      "AccountName=a;AccountKey=§;EndpointSuffix=x",
      "Server=x;Uid=bob;Pwd=§;",
      "host=db user=bob password=§ dbname=x",
      "jdbc:mysql://db/x?user=bob&password=§&ssl=true",
      "mongodb+srv://bob:§@db.invalid/x",
      "pip install git+https://bob:§@git.invalid/a.git@main",
      "bob:§@tcp(db:3306)/x",
      "https://s3.invalid/a?X-Amz-Signature=§&X-Amz-Expires=60",
  });
  expect_masked(
      {
          "https://hooks.slack.com/services/§",
          "https://open.feishu.cn/open-apis/bot/v2/hook/§",
          "https://§@git.invalid/a.git",
      },
      "Zq7kv93mWx41ptZq7kv93m");
  expect_readable({
      "https://x.invalid:8080/a@b",
      "ssh://git@git.invalid:22/a.git",
      "docker://ubuntu:22.04@sha256:3f786850e387550fdab836ed",
      "abfss://training-data-container@account.invalid/x",
      "https://bob:${PASSWORD}@x.invalid",
  });
}

TEST(Secrets, NoHalfIsLeft) {
  for (const char* value : {"ab&cd9", "ab/cd9", "a@b/c9", "ab;cd9", "ab,cd9", "a#b?c9", "a(b)c9", "a:b=c9"}) {
    expect_masked(
        {
            "+ export DB_PASSWORD=§",
            "+ export 'DB_PASSWORD=§'",
            "password: §",
            "run --password § --lr 1",
            "postgresql://bob:§@db.invalid/x",
            "+ curl -u bob:§ x.invalid",
        },
        value);
  }
  expect_masked(
      {
          "DB_PASSWORD=§",
          "  password: §",
          "password: § # of the database",
          "+ export 'DB_PASSWORD=§'",
          "['--password', '§']",
          "['--password=§', '--lr']",
          "Server=x;Password=§;Database=y",
          R"(cut short: {"password": "§)",
      },
      "correct horse battery");
  expect_masked(
      {
          "+ login --password '§' --lr 1",
      },
      R"(it'\''s mine)");
  expect_masked(
      {
          R"({"password": "§", "lr": 1})",
      },
      R"(say \"yes\" now)");
  expect_masked(
      {
          "Cookie: §",
      },
      "a=b1; session=Zq7kv93m");
  expect_masked(
      {
          "Server=x;Pwd=§;Uid=bob",
      },
      "{ab;cd=9}");
}

TEST(Secrets, IssuedTokensAreKnownByTheirShape) {
  const std::string body = std::string(kValue) + "Ab3" + std::string(kValue) + std::string(kValue);
  for (const char* prefix :
       {"hf_", "sk-ant-api03-", "sk-proj-", "ghp_", "github_pat_11A_", "glpat-", "xoxb-12-", "AIza", "ya29.",
        "dapi", "gsk_", "npm_", "hvs.", "eyJhbGciOi.eyJzdWIi.", "pypi-AgE"})
    expect_masked({"got § back", "('§')", R"(a\n§\n)", "§."}, prefix + body);
  expect_masked({"cut at §..."}, "hf_Zq7kv93m");
  expect_readable({"hf_hub_download hf_AutoModelForCausalLM hf_transfer", "sk-learn-compatible-estimators-v2",
                   "mask-rcnn-Zq7kv93mWx41ptZq7kv93m", "ASIAN_ELEPHANT npm_config_cache"});
}

TEST(Secrets, AValueSeenInOutputIsMaskedInEveryLaterForm) {
  SecretMask mask;
  mask.learn_line("+ export DB_PASSWORD='Zq7k/v9 3m&Wx41ptHs62'");
  for (const char* later : {"Zq7k/v9 3m&Wx41ptHs62", "Zq7k%2Fv9%203m%26Wx41ptHs62",
                            "Zq7k%2Fv9+3m%26Wx41ptHs62", "WnE3ay92OSAzbSZXeDQxcHRIczYy",
                            "Ym9iOlpxN2svdjkgM20mV3g0MXB0SHM2Mg==", "YTpacTdrL3Y5IDNtJld4NDFwdEhzNjI="})
    EXPECT_EQ(mask.mask_text(filled("sent § twice", later)), "sent *** twice") << later;
  EXPECT_EQ(mask.mask_text("cut to Zq7k/v9 3..."), "cut to ***...");
  EXPECT_EQ(mask.mask_text("wrapped at Zq7k/v9"), "wrapped at ***");
  EXPECT_EQ(mask.mask_text("3m&Wx41ptHs62 and on"), "*** and on");
}

TEST(Secrets, AWeakPasswordDoesNotRuinTheLog) {
  SecretMask mask;
  mask.learn_variable("DB_PASSWORD", "123456");
  mask.learn_variable("A_PASSWORD", "python");
  mask.learn_variable("B_PASSWORD", "my-training-password");
  mask.learn_line("Invalid API key: rejected");
  const std::string ordinary = "python: training step 1234567 loss 0.123456 rejected training";
  EXPECT_EQ(mask.mask_text(ordinary), ordinary);
  EXPECT_EQ(mask.mask_text("tried 123456"), "tried ***");
}

TEST(Secrets, AFloodOfTokensPushesOutNeitherTheFirstNorTheLatest) {
  SecretMask mask;
  mask.learn_variable("DATABASE_URL", "postgresql://bob:first9Secret@db.invalid/x");
  for (int i = 0; i < 3000; ++i)
    mask.learn_line("api_key=" + std::to_string(i * 7919) + "-fresh-" + std::to_string(i));
  EXPECT_EQ(mask.mask_text("a first9Secret b 23749081-fresh-2999 c"), "a *** b *** c");
}

TEST(Secrets, InTheWordsOfACommand) {
  const auto masked = [](const Words& command) { return SecretMask().mask_command(command); };
  EXPECT_EQ(masked({"/bin/mysql", "-pa b;c", "db"}), (Words{"/bin/mysql", "-p***", "db"}));
  EXPECT_EQ(masked({"env", "A_SECRET=a b' c", "curl", "-u", "bob:a b"}),
            (Words{"env", "A_SECRET=***", "curl", "-u", "bob:***"}));
  EXPECT_EQ(masked({"sh", "-c", "redis-cli -a abc ping"}), (Words{"sh", "-c", "redis-cli -a *** ping"}));
  EXPECT_EQ(masked({"sh", "-c", "A_PASSWORD=abc python a.py -b 8"})[2], "A_PASSWORD=*** python a.py -b 8");
  const Words plain{"python",           "-u", "a.py", "--key",       "loss",
                    "--use_auth_token", "-b", "8",    "--pad_token", "x"};
  EXPECT_EQ(masked(plain), plain);
}

TEST(Secrets, EveryStringOfAnEventIsMaskedButOurOwnIds) {
  SecretMask mask;
  mask.learn_variable("A_PASSWORD", "host.oom");
  Timeline timeline;
  timeline.apply(SignatureMatch{.cause = "host.oom", .captures = {{"path", "a host.oom"}}});
  timeline.apply(Survey{.processes = {{.threads = {{.name = "host.oom", .stack = {{.file = "host.oom"}}}}}}});
  EXPECT_TRUE(mask_timeline(timeline, mask));
  EXPECT_EQ(timeline.matches[0].cause, "host.oom");
  EXPECT_EQ(timeline.matches[0].capture("path"), "a ***");
  const ThreadView thread = timeline.survey.value_or(Survey{}).processes.at(0).threads.at(0);
  EXPECT_EQ(thread.name + thread.stack.at(0).file, "******");
  EXPECT_FALSE(mask_timeline(timeline, mask));
}

}  // namespace
}  // namespace jobmedic
