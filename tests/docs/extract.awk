# Turns each C++ example of the given pages into a test, named after its page and first line.
# One that adds rules is only compiled, since its operators have theirs already.

/^```cpp$/ { inside = 1; first = FNR + 1; body = ""; next }
!inside { next }
/^#include/ { includes = includes $0 "\n"; body = body "\n"; next }
!/^```$/ { body = body $0 "\n"; next }
{
  inside = 0
  page = FILENAME
  gsub(/^.*\/|\.md$/, "", page)
  body = "#line " first " \"" FILENAME "\"\n" body
  if (sub(/FAUX_RULES\(rules\)/, "[[maybe_unused]] void AddRules(RuleRegistrar\\& rules)", body)) {
    code = code "namespace faux::internal {\nnamespace {\n" body "}\n}\n"
  } else {
    code = code "TEST_F(Example, " page "_" first ") {\n" body "}\n"
  }
}
END { printf "%s#include \"tests/docs/context.h\"\n%s", includes, code }
