"""What logdiff and replay share: the flags for their output, and their exit status."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from pycaffe_lite.errors import CaffeError
from pycaffe_lite.log_tools.wording import printable, show

if TYPE_CHECKING:
    from pycaffe_lite.log_tools.comparison import Comparison


def add_verdict_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--ignore_seed", action="store_true", help="judge by chance even if the seeds are equal"
    )
    parser.add_argument("--json", action="store_true", help="print JSON in place of text")
    parser.add_argument(
        "--html", metavar="FILE", help="also write a page with curves and heat maps"
    )


def conclude(options: argparse.Namespace, compare: Callable[[], Comparison]) -> int:
    """The status 1 means a difference here, so bad input gives 2."""
    try:
        found = compare()
        show(json.dumps(found.as_dict(), indent=2) if options.json else found.report())
        if options.html is not None:
            found.write_html(options.html)
    except CaffeError as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        return 2
    return 0 if found.agree else 1
