// Reading scripts and flags, in more spellings than real runs have time for.

#include <gmock/gmock.h>

#include <random>

#include "diagnose/job/settings.h"
#include "probe/scripts/call_sites.h"

namespace jobmedic {
namespace {

Words words_in(std::string_view line) {
  const auto words = split(line, ' ');
  return {words.begin(), words.end()};
}

void expect_all(CallSites (*read)(std::string_view), Handling handling,
                std::initializer_list<const char*> scripts) {
  for (const char* script : scripts)
    EXPECT_EQ(handling_at(read(script), words_in("/usr/bin/python3 train.py --bs 32")), handling) << script;
}

TEST(ShellScripts, ThatLookAtTheStatus) {
  expect_all(call_sites_in_shell, Handling::checked,
             {"python train.py --bs 32 || python train.py --bs 16",
              "for b in 8 32; do\n  X=1 \"$PY\" train.py \\\n --bs $b >\"log.$b\" 2>&1 ||\n echo no; done",
              "if python train.py --bs 32; then echo ok; elif true; then :; else echo no; fi",
              "until python train.py --bs 32; do sleep 1; done",
              "for n in 1 2; do python train.py --bs 32 && break; done",
              "python train.py --bs 32 && echo ok || echo no",
              "set -o pipefail; python train.py --bs 32 | tee log || echo no",
              "python train.py --bs 32 | tee log\n[[ ${PIPESTATUS[0]} == 0 ]] || echo no",
              "python train.py --bs 32\ncode=$?\necho\nif (( code != 0 )); then echo no; fi",
              "python train.py --bs 32\ncase $? in\n 0) echo ok;;\n *) echo no;;\nesac",
              "python train.py --bs 32; echo \"32,$?\" >>results.csv",
              "run() { python train.py --bs \"$1\"; }\nrun 32 || echo no",
              "function try {\n \"$@\" || echo no\n}\ntry python train.py --bs 32",
              "out=\"$(python train.py --bs 32)\" || out=no",
              "cmd=(python train.py --bs 32)\n\"${cmd[@]}\" || echo no",
              "python train.py --bs 32 &\nwait $! || echo no",
              "cat <<END\npython train.py --bs 32\nit's\nEND\nenv A=1 ./train.py --bs 32 || exit 0"});
  expect_all(call_sites_in_shell, Handling::passed_on,
             {"python train.py --bs 32 || exit 1", "die() { exit 2; }\npython train.py --bs 32 || die",
              "if ! python train.py --bs 32; then echo no; exit 1; fi"});
}

TEST(ShellScripts, ThatDoNot) {
  expect_all(
      call_sites_in_shell, Handling::ignored,
      {"python train.py --bs 32; echo done", "python train.py --bs 32 && echo ok",
       "python train.py --bs 64 || python train.py --bs 32", "python train.py --bs 32 | tee log || true",
       "python train.py --bs 32 # || true", "echo 'python train.py --bs 32 || true'\npython train.py --bs 32",
       "if true; then python train.py --bs 32; fi", "{ python train.py --bs 32; echo done; } || true",
       "python train.py --bs 32\necho \"ended with $?\" >>job.log",
       "python train.py --bs 32\ncode=$?\nexit $code", "python prepare.py || true\npython train.py \"$@\""});
  expect_all(call_sites_in_shell, Handling::unclear,
             {"python train.py --bs $a || true\npython train.py --bs $b"});
}

TEST(PythonDrivers, AreReadCallByCall) {
  expect_all(call_sites_in_python, Handling::checked,
             {"subprocess.check_call(command)", "if os.system(f'python train.py --bs {b}'):\n  pass",
              "p = subprocess.Popen(\n  command)\nif p.wait() != 0:\n  pass",
              "from subprocess import run\nok = run(command).returncode == 0",
              "os.system('nvidia-smi -L')\ncode = subprocess.call(command)\nif code:\n  pass"});
  expect_all(call_sites_in_python, Handling::ignored,
             {"subprocess.run(command, check=False)", "p = subprocess.Popen(command)\np.wait()",
              "subprocess.run([PY, 'prepare.py'], check=True)\nsubprocess.run([PY, 'train.py'])"});
}

TEST(Scripts, OfAnyTextAreReadToTheEnd) {
  const Words pieces = words_in(
      "if then fi for do done case in esac function f() { } ( ) (( $( ${ ` ' \" \\ << >& <( ; ;; & && || | ! "
      "\n "
      "$? a= wait os.system( subprocess.run(");
  std::mt19937 random(1);  // NOLINT(*-msc*,*-random-generator-seed): a failure must repeat
  for (int round = 0; round < 2000; ++round) {
    std::string script;
    for (auto left = random() % 40; left > 0; --left)
      script += pieces[random() % pieces.size()] + (random() % 3 == 0 ? "" : " ");
    EXPECT_LE(call_sites_in_shell(script).size() + call_sites_in_python(script).size(), script.size())
        << script;
  }
}

std::string likeliest(std::string_view flags) {
  std::string names;
  for (const auto& setting : likeliest_batches(words_in(flags), false)) names += setting.prefix;
  return std::string(trim(names));
}

TEST(BatchFlags, TheDevicesOwnComesFirst) {
  EXPECT_EQ(likeliest("x --batch_size 64 --mini_batch_size 8"), "--mini_batch_size");
  EXPECT_EQ(likeliest("x --batch_size 64 --batch_size_per_gpu 8 --eval_batch_size 8"),
            "--batch_size_per_gpu");
  EXPECT_EQ(likeliest("x --rollout_batch_size 64 --batchSize 8 --total_batch_size 64"), "--batchSize");
  EXPECT_EQ(likeliest("x --retrieval_batch_size 8"), "--retrieval_batch_size");
  EXPECT_EQ(likeliest("x --batch_size 8 --train_batch_size 8"), "--batch_size --train_batch_size");
}

TEST(BatchFlags, LookAlikesAreNone) {
  EXPECT_EQ(
      likeliest("x --num_batches 6 --batch_norm_momentum 1 --auto_find_batch_size 1 --batch_size_warmup 9 "
                "--log_every_batch 5 --eval_batch_size 4 --preprocessing_batch_size 1000"),
      "");
  EXPECT_FALSE(
      find_setting(words_in("x --grad_accum_dtype 32 --eval_accumulation_steps 2"), Knob::accumulation));
  EXPECT_TRUE(find_setting(words_in("x --trainer.accumulate_grad_batches 2"), Knob::accumulation));
  EXPECT_FALSE(find_setting(words_in("x --persistent_workers 1"), Knob::workers));
}

}  // namespace
}  // namespace jobmedic
