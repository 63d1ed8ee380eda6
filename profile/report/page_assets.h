// The style and the script of the profile's page.

#ifndef FAUX_PROFILE_REPORT_PAGE_ASSETS_H_
#define FAUX_PROFILE_REPORT_PAGE_ASSETS_H_

#include <string_view>

namespace faux::internal {

inline constexpr std::string_view kPageHead = R"html(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Faux profile</title>
<style>
:root { color-scheme: light dark; --line: #8885; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 76rem;
  margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h2 { margin: 2.2rem 0 .2rem; }
h3 { margin: 1.4rem 0 .3rem; font-size: 1rem; }
p { margin: .2rem 0 .8rem; }
svg { width: 100%; height: auto; }
svg text { font-size: 13px; fill: currentColor; }
svg line { stroke: var(--line); }
svg line.peak { stroke: currentColor; stroke-dasharray: 4 3; }
svg line.step { stroke: #888; }
svg line.capacity { stroke: #d55e00; stroke-width: 2; }
.verdict { font-size: 1.15rem; padding: .6rem .9rem; background: #009e7320;
  border-left: 5px solid #009e73; }
.verdict.short { background: #d55e0020; border-color: #d55e00; }
.reserved { --color: #8884; }
polygon { fill: var(--color); }
.parameters { --color: #0072b2; } .gradients { --color: #e69f00; }
.optimizer_state { --color: #009e73; } .activations { --color: #56b4e9; }
.other { --color: #999; } .workspace { --color: #cc79a7; }
.legend { display: flex; flex-wrap: wrap; gap: .2rem 1.4rem; padding: 0;
  list-style: none; }
.legend li::before { content: ""; display: inline-block; width: .8em;
  height: .8em; margin-right: .4em; background: var(--color); }
.scroll { max-height: 26rem; overflow: auto; border: 1px solid var(--line); }
table { width: 100%; border-collapse: collapse; font-size: 14px; }
th, td { padding: .25rem .6rem; text-align: left;
  border-bottom: 1px solid var(--line); }
td:first-child, td:nth-child(4) { white-space: nowrap; }
td:nth-child(3):not([data-value]) { min-width: 12em; }
th { position: sticky; top: 0; background: Canvas; white-space: nowrap; }
th button { all: unset; cursor: pointer; }
th button:focus-visible { outline: 2px solid Highlight; }
th[aria-sort=ascending] button::after { content: " \25B2"; }
th[aria-sort=descending] button::after { content: " \25BC"; }
th.number, td[data-value] { text-align: right; white-space: nowrap;
  font-variant-numeric: tabular-nums; }
</style></head><body>
)html";

inline constexpr std::string_view kPageTail = R"html(<script>
for (const header of document.querySelectorAll("th")) {
  header.addEventListener("click", () => {
    const numeric = header.classList.contains("number");
    const before = header.getAttribute("aria-sort");
    const descending = before ? before === "ascending" : numeric;
    for (const other of header.parentNode.cells) other.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", descending ? "descending" : "ascending");
    const collator = new Intl.Collator("en", {numeric: true});
    const compare = (a, b) => numeric ? a.dataset.value - b.dataset.value
                                      : collator.compare(a.textContent, b.textContent);
    const body = header.closest("table").tBodies[0];
    const column = header.cellIndex;
    const rows = [...body.rows].sort(
        (a, b) => (descending ? -1 : 1) * compare(a.cells[column], b.cells[column]));
    for (const row of rows) body.append(row);
  });
}
</script></body></html>
)html";

}  // namespace faux::internal

#endif  // FAUX_PROFILE_REPORT_PAGE_ASSETS_H_
