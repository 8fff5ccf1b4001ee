"""TAP, which `node --test` prints into a pipe, without the tests that passed."""

import re

from offturn.context.shrink.wording import FEW_PASSES

# A skipped or unfinished test is `ok` too, with a directive after its name.
_is_pass = re.compile(r" *+ok \d+\b(?!.* # (?i:SKIP|TODO))").match
_is_verdict = re.compile(r" *+(?:not )?ok \d").match


def drop_tap_passes(lines: list[str]) -> list[str]:
    passes = sum(bool(_is_pass(line)) for line in lines)
    if passes <= FEW_PASSES:
        return lines
    out: list[str] = []
    after_pass = in_details = counted = False
    for line in lines:
        if _is_verdict(line):
            if out and out[-1].lstrip().startswith("# Subtest: "):
                out.pop()  # The verdict names the test again.
            after_pass, in_details = bool(_is_pass(line)), False
            if not after_pass:
                out.append(line)
            elif not counted:
                out.append(f"[{passes} ok]")
                counted = True
        elif in_details or (after_pass and line.strip() == "---"):
            after_pass, in_details = False, line.strip() != "..."
        else:
            after_pass = False
            out.append(line)
    return out
