#include "stacks/native/native_names.h"

#include <dwarf.h>

#include <cstdlib>
#include <memory>
#include <span>

#include "base/symbol_names.h"

namespace jobmedic {
namespace {

using Frames = std::map<Address, Frame>;

// One pass for all addresses: libdw's own look-up reads the whole table for each, and torch's is huge.
void name_from_symbols(Dwfl_Module* module, Frames& frames) {
  std::map<Address, std::string_view> best;
  for (int i = 0, count = ::dwfl_module_getsymtab(module); i < count; ++i) {
    GElf_Sym symbol{};
    GElf_Addr start = 0;
    const char* name = ::dwfl_module_getsym_info(module, i, &symbol, &start, nullptr, nullptr, nullptr);
    if (name == nullptr || GELF_ST_TYPE(symbol.st_info) != STT_FUNC) continue;
    for (auto at = frames.lower_bound(start); at != frames.end() && at->first < start + symbol.st_size;
         ++at) {
      // Of aliases such as read and __libc_read, the shortest is the one that people know.
      auto& known = best[at->first];
      if (known.empty() || std::string_view(name).size() < known.size()) known = name;
    }
  }
  for (const auto& [address, name] : best) frames[address].function = readable_symbol(name);
}

Dwarf_Word number_in(Dwarf_Die* entry, unsigned attribute) {
  Dwarf_Attribute found{};
  Dwarf_Word value = 0;
  ::dwarf_formudata(::dwarf_attr(entry, attribute, &found), &value);
  return value;
}

std::string name_of_entry(Dwarf_Die* entry) {
  for (const unsigned attribute : {DW_AT_linkage_name, DW_AT_name}) {
    Dwarf_Attribute found{};
    if (const char* name = ::dwarf_formstring(::dwarf_attr_integrate(entry, attribute, &found)))
      return readable_symbol(name);
  }
  return {};
}

// Clang writes no index of addresses, so the units may have to be tried in turn.
Dwarf_Die* unit_at(Dwfl_Module* module, Address address, Dwarf_Addr& bias) {
  Dwarf_Die* unit = ::dwfl_module_addrdie(module, address, &bias);
  if (unit != nullptr && ::dwarf_haspc(unit, address - bias) > 0) return unit;
  for (unit = nullptr; (unit = ::dwfl_module_nextcu(module, unit, &bias)) != nullptr;) {
    if (::dwarf_haspc(unit, address - bias) > 0) break;
  }
  return unit;
}

// Descends through the scopes that hold `address`, and adds a frame for each inlined call.
void add_inlined(Dwarf_Die scope, Address address, Dwarf_Files* files, Stack& frames) {
  Dwarf_Die child{};
  for (int status = ::dwarf_child(&scope, &child); status == 0; status = ::dwarf_siblingof(&child, &child)) {
    const int tag = ::dwarf_tag(&child);
    if (tag == DW_TAG_namespace) add_inlined(child, address, files, frames);
    if (::dwarf_haspc(&child, address) <= 0) continue;
    if (tag == DW_TAG_inlined_subroutine) {
      const char* file = ::dwarf_filesrc(files, number_in(&child, DW_AT_call_file), nullptr, nullptr);
      frames.back().file = printable(file != nullptr ? file : "");
      frames.back().line = static_cast<Count>(number_in(&child, DW_AT_call_line));
      frames.push_back({.function = name_of_entry(&child), .module = frames.back().module});
    }
    add_inlined(child, address, files, frames);
    return;
  }
}

void add_source_lines(Dwfl_Module* module, Address address, Stack& frames) {
  Dwarf_Addr bias = 0;
  Dwarf_Die* unit = unit_at(module, address, bias);
  Dwarf_Line* line = unit != nullptr ? ::dwarf_getsrc_die(unit, address - bias) : nullptr;
  const char* file = ::dwarf_linesrc(line, nullptr, nullptr);
  Dwarf_Files* files = nullptr;
  int number = 0;
  if (file == nullptr || ::dwarf_lineno(line, &number) != 0 ||
      ::dwarf_getsrcfiles(unit, &files, nullptr) != 0)
    return;
  add_inlined(*unit, address - bias, files, frames);
  frames.back().file = printable(file);
  frames.back().line = number;
}

}  // namespace

std::map<Address, Stack> name_addresses(Dwfl_Module* module, const std::set<Address>& addresses) {
  const auto path =
      printable(::dwfl_module_info(module, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr));
  Frames frames;
  for (const Address address : addresses) frames[address].module = path;
  name_from_symbols(module, frames);
  // Debugging data can run to gigabytes, and the lines that users can change are in their own code.
  const bool own = !Frame{.function = "f", .module = path}.is_in_library();
  std::map<Address, Stack> named;
  for (auto& [address, frame] : frames) {
    named[address] = {std::move(frame)};
    if (own) add_source_lines(module, address, named[address]);
  }
  return named;
}

}  // namespace jobmedic
