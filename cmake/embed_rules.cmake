# Writes OUTPUT, a source file that holds the rule files under RULES. Run with cmake -P.

function(embed function_name)
  set(entries "")
  foreach(path IN LISTS ARGN)
    file(READ "${RULES}/${path}" content)
    string(APPEND entries "      RuleFile{\"rules/${path}\", R\"rule_file(${content})rule_file\"sv},\n")
  endforeach()
  file(APPEND "${OUTPUT}" "std::span<const RuleFile> ${function_name}() {\n"
       "  static constexpr std::array kFiles{\n${entries}  };\n  return kFiles;\n}\n")
endfunction()

file(WRITE "${OUTPUT}" "#include <array>\n#include \"catalogue/rule_files.h\"\nnamespace jobmedic {\nusing namespace std::literals;\n")
file(GLOB signatures RELATIVE "${RULES}" "${RULES}/signatures/*.toml")
file(GLOB english RELATIVE "${RULES}" "${RULES}/en/*.toml")
file(GLOB chinese RELATIVE "${RULES}" "${RULES}/zh/*.toml")
file(GLOB knowledge RELATIVE "${RULES}" "${RULES}/knowledge/*.toml")
embed(knowledge_files ${knowledge})
embed(built_in_signature_files ${signatures})
embed(english_wording_files ${english})
embed(chinese_wording_files ${chinese})
file(APPEND "${OUTPUT}" "}\n")
