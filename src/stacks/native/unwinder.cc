#include "stacks/native/unwinder.h"

#include <gelf.h>

#include <cstring>

namespace jobmedic {
namespace {

constexpr std::size_t kMostNativeFrames = 512;

#ifdef __aarch64__
constexpr int kStackPointer = 31;
constexpr bool kFindsFramePointers = false;
#else
constexpr int kStackPointer = 7;
constexpr bool kFindsFramePointers = true;
#endif
constexpr int kFramePointer = 6;

int open_module(Dwfl_Module* /*module*/, void** source, const char* /*name*/, Dwarf_Addr /*base*/,
                char** /*path*/, Elf** /*elf*/) {
  return static_cast<const Module*>(*source)->open().release();
}

// libdw's own search would ask a debuginfod server.
int no_separate_debuginfo(Dwfl_Module* /*module*/, void** /*source*/, const char* /*name*/,
                          Dwarf_Addr /*base*/, const char* /*path*/, const char* /*link*/,
                          GElf_Word /*checksum*/, char** /*found*/) {
  return -1;
}

constexpr Dwfl_Callbacks kFiles{.find_elf = open_module, .find_debuginfo = no_separate_debuginfo};

// The bytes of machine code at an address, from the module's file.
std::string_view code_at(Dwfl_Module* module, Address address, std::size_t count) {
  Dwarf_Addr bias = 0;
  Elf* elf = ::dwfl_module_getelf(module, &bias);
  std::size_t size = 0;
  const char* file = elf != nullptr ? ::elf_rawfile(elf, &size) : nullptr;
  GElf_Phdr segment{};
  for (int i = 0; file != nullptr && ::gelf_getphdr(elf, i, &segment) != nullptr; ++i) {
    const Address within = address - bias - segment.p_vaddr;
    const bool is_code = segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0;
    if (is_code && within < segment.p_filesz && segment.p_offset + within < size)
      return std::string_view(file, size).substr(segment.p_offset + within, count);
  }
  return {};
}

}  // namespace

Unwinder::Unwinder(const RawProcess& process) : session_(::dwfl_begin(&kFiles), &::dwfl_end) {
  static constexpr Dwfl_Thread_Callbacks kThreads{
      .next_thread = [](Dwfl* /*session*/, void* /*walk*/, void** /*thread*/) { return 0; },
      .get_thread = [](Dwfl* /*session*/, pid_t /*tid*/, void* walk,
                       void** thread) { return (*thread = walk) != nullptr; },
      .memory_read =
          [](Dwfl* /*session*/, Dwarf_Addr address, Dwarf_Word* word, void* walk) {
            const auto found = static_cast<Walk*>(walk)->thread->word_at(address);
            *word = found.value_or(0);
            return found.has_value();
          },
      .set_initial_registers =
          [](Dwfl_Thread* thread, void* walk) {
            const Registers& start = static_cast<Walk*>(walk)->start;
            const auto& all = start.by_dwarf_number;
            ::dwfl_thread_state_register_pc(thread, start.pc);
            return (all.empty() || ::dwfl_thread_state_registers(thread, 0, static_cast<unsigned>(all.size()),
                                                                 all.data())) &&
                   ::dwfl_thread_state_registers(thread, kStackPointer, 1, &start.sp);
          }};
  for (const auto& module : process.modules) {
    void** source = nullptr;
    Dwfl_Module* reported =
        ::dwfl_report_module(session_.get(), module.path.c_str(), module.start, module.end);
    ::dwfl_module_info(reported, &source, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
    if (source != nullptr) *source = const_cast<Module*>(&module);  // NOLINT(*-const-cast): only read
  }
  ::dwfl_report_end(session_.get(), nullptr, nullptr);
  ::dwfl_attach_state(session_.get(), nullptr, process.pid, &kThreads, &walk_);
}

Dwfl_Module* Unwinder::module_at(Address address) const {
  // libdw gives an address just past a module to that module.
  Dwfl_Module* module = ::dwfl_addrmodule(session_.get(), address);
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  ::dwfl_module_info(module, nullptr, &start, &end, nullptr, nullptr, nullptr, nullptr);
  return start <= address && address < end ? module : nullptr;
}

Unwinder::Walk Unwinder::walk(const RawThread& thread, Registers start) {
  walk_ = {.thread = &thread, .start = std::move(start)};
  const auto on_frame = [](Dwfl_Frame* state, void* walk) -> int {
    auto& frames = static_cast<Walk*>(walk)->frames;
    NativeFrame frame;
    bool exact = false;
    if (!::dwfl_frame_pc(state, &frame.address, &exact) || frames.size() == kMostNativeFrames)
      return DWARF_CB_ABORT;
    ::dwfl_frame_reg(state, kStackPointer, &frame.sp);
    frame.interrupted = exact && !frames.empty();
    if (!exact) --frame.address;
    frames.push_back(frame);
    return DWARF_CB_OK;
  };
  ::dwfl_getthread_frames(session_.get(), std::max(thread.tid, 1), on_frame, &walk_);
  return std::move(walk_);
}

std::vector<NativeFrame> Unwinder::unwind(const RawThread& thread) {
  Walk found = walk(thread, thread.registers);
  if (!kFindsFramePointers || found.frames.empty()) return std::move(found.frames);
  if (thread.registers.by_dwarf_number.empty())
    return walk_with_found_frame_pointer(thread, std::move(found)).frames;
  // A call through a bad pointer lands where there is no code, with the way back on top of the stack.
  const auto caller = thread.word_at(thread.registers.sp);
  if (module_at(thread.registers.pc) != nullptr || !caller || module_at(*caller) == nullptr)
    return std::move(found.frames);
  Registers before_call = thread.registers;
  before_call.pc = before_call.by_dwarf_number.back() = *caller - 1;
  before_call.sp += sizeof(Address);
  auto frames = walk(thread, before_call).frames;
  frames.insert(frames.begin(), found.frames.front());
  return frames;
}

// /proc gives no frame pointer, and a function compiled to use one cannot be left without it. It points at
// the caller's frame pointer and a return address, so look for that pair on the stack.
Unwinder::Walk Unwinder::walk_with_found_frame_pointer(const RawThread& thread, Walk broken) {
  const NativeFrame last = broken.frames.back();
  Dwfl_Module* module = module_at(last.address);
  Dwarf_Addr bias = 0;
  Dwarf_CFI* tables = module != nullptr ? ::dwfl_module_eh_cfi(module, &bias) : nullptr;
  Dwarf_Frame* rules = nullptr;
  if (tables == nullptr || ::dwarf_cfi_addrframe(tables, last.address - bias, &rules) != 0) return broken;
  const std::unique_ptr<Dwarf_Frame, decltype(&std::free)> owned(rules, &std::free);
  Dwarf_Op* base = nullptr;
  std::size_t length = 0;
  if (::dwarf_frame_cfa(rules, &base, &length) != 0 || length == 0 || base->number != kFramePointer)
    return broken;

  for (Address slot = last.sp; const auto return_address = thread.word_at(slot + 8); slot += 8) {
    if (!may_return_from(last.address, *return_address)) continue;
    Registers start = thread.registers;
    start.by_dwarf_number.resize(kFramePointer + 1);
    start.by_dwarf_number.back() = slot;
    Walk repaired = walk(thread, start);
    if (repaired.frames.size() > broken.frames.size() + 1) return repaired;
  }
  return broken;
}

// The stack also holds return addresses of calls that are long over, but those called other functions.
bool Unwinder::may_return_from(Address function, Address return_address) const {
  constexpr std::size_t kLongestCall = 7;
  Dwfl_Module* module = module_at(return_address);
  const auto code = module != nullptr ? code_at(module, return_address - kLongestCall, kLongestCall) : "";
  if (code.size() != kLongestCall) return false;
  if (code[2] != '\xE8') {
    // An indirect call is FF with 2 in the middle bits of the next byte.
    return std::ranges::any_of(std::array<std::size_t, 5>{0, 1, 3, 4, 5}, [&](std::size_t at) {
      return code[at] == '\xFF' && (code[at + 1] & 0x38) == 0x10;
    });
  }
  std::int32_t distance = 0;
  std::memcpy(&distance, &code[3], sizeof distance);
  const Address target = return_address + static_cast<Address>(distance);
  // A stub that jumps into another module, perhaps after ENDBR64 and a BND prefix.
  if (const auto stub = code_at(module, target, 7);
      stub.starts_with("\xFF\x25") || (stub.starts_with("\xF3\x0F\x1E\xFA") && contains(stub, "\xFF\x25")))
    return true;
  GElf_Off offset = 0;
  GElf_Sym symbol{};
  if (module != module_at(function) || target > function) return false;
  const bool named =
      ::dwfl_module_addrinfo(module, function, &offset, &symbol, nullptr, nullptr, nullptr) != nullptr;
  return !named || symbol.st_size == 0 || target == function - offset;
}

}  // namespace jobmedic
