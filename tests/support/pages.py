"""The code in the README and the manual."""

import re

CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def python_blocks(page):
    blocks = CODE_BLOCK.findall(page.read_text("utf-8"))
    return [code for language, code in blocks if language == "python"]
