"""The messages of Caffe's builds and forks that the parser knows.

`MESSAGE` finds every message in a piece of text, and tells apart those with numbers, which are
nearly all of a long log. `recognise` tells which `Event` one of the others is.
"""

from __future__ import annotations

import re
from enum import Enum, IntEnum
from itertools import accumulate, pairwise

from pycaffe_lite.glog.own_lines import EXACT_RESUME, REPLAY_END, WORKERS
from pycaffe_lite.log_tools.parsing.patch_columns import ANY_LABEL

# No E: after a cut, `0.3` and the next line's `E0101` would make a number.
_NUMBER = r"([^ \t-\r,E]{1,60}+)(?=[\s,])"
# Every search along a line is bounded, or one huge line of messages would take quadratic time.
_NAME = r"[^ \n]{0,300}+(?:(?=\ =)|(?:\ [^=\n][^ \n]{0,300}+){1,10}+)"
# PowerShell wraps long lines, hence \s for some of the spaces. `(?:x|)` is faster than `(?:x)?`.
MESSAGE = re.compile(
    rf"""\]\ (?<=\d\]\ )[ \t]*+(?:[\[(][\d.]+[\])][ \t]*+|)  # a fork's tag for the device
    (?: Iteration\ (\d{{1,18}}+)(?!,\ T)[^=\]]{{0,100}},\s+(?:loss\s+=\s+{_NUMBER}|lr\ =\ {_NUMBER})
      | (T(?:rain|est)\ net\ output\ \#\d{{1,9}}:\ {_NAME}(?=\ =)
         | Test\ (?:score\ \#\d{{1,9}}|loss)(?=:))
        (?:\ =|:)\s+{_NUMBER}
      | ({ANY_LABEL}):
        (?: ((?:\d{{1,40}}+\.\d{{6}}\ )++)(?=\n)
          | ([-\w.\#() ]*+)(?=\n) )
      | (\[(?:For|Back)ward\]\ Layer\ [^\n]{{0,600}}\ (?:data|diff)):\ {_NUMBER}
      | (?=([^\n]{{0,2000}}))
    )""",
    re.VERBOSE | re.ASCII,
)


class Kind(IntEnum):
    """The kinds of `MESSAGE`. Each value is the number of the last group that matches."""

    LOSS = 2
    RATE = 3
    OUTPUT = 5
    PLAIN_PATCH = 7  # with nothing but digits and points in its numbers
    PATCH = 8
    DEBUG = 10
    OTHER = 11


class Event(Enum):
    """The other messages, each by the pattern of its start. The first that matches counts."""

    TEST = r"Iteration (\d{1,18}), Testing net(?: \(#(\d{1,4})\))?\s*$"
    CUT_TEST = r"Iteration \d+, T(?!esting net \(#\d+\))"
    CUT_ITERATION = r"Iteration \d+(?: \([^)]*\)?)?,?(?: l[osr]*)?(?: =|\s*$|[IWEF]\d{4})"
    CUT_VALUES = rf"T(?:rain|est) net output|(?:{ANY_LABEL}):"
    SOLVER_DUMP = "Initializing solver from parameters"
    NET_DUMP = "Initializing net from parameters"
    TRAINING_NET = "Creating training net"
    TEST_NET = r"Creating test(?:ing)? net(?: \(#(\d{1,4})\))?"
    NET_BUILT = "Network initialization done"
    SOLVING = "Solving "
    DONE = f"Optimization Done|{re.escape(REPLAY_END)}"
    EARLY_STOP = "Optimization stopped"
    RESUMED_EXACTLY = re.escape(EXACT_RESUME)
    WORKER_COUNT = rf"(\d{{1,4}}) {re.escape(WORKERS)}"
    TOP_SHAPE = r"(?:T[A-Z]+ )?Top shape(?::| for layer \d+ '.*') ((?:\d{1,18} )*)\(\d+\)"
    IMAGE_COUNT = r"A total of (\d{1,18}) [a-z]"
    RECORD_COUNT = r"Number of (images|HDF5 files): (\d{1,18})\s*$"
    WINDOW_COUNT = r"class (\d{1,9}) has (\d{1,18}) samples"
    CLASS_SCORE = r"class(?: AP )?(\d{1,9}): (\S{1,60})\s*$"  # SSD's, before their mean
    CPU = "Us(?:e|ing) CPU"
    GPUS = r"Us(?:e|ing) GPU(?:s ([\d, ]+)| with device)"
    NVCAFFE = "This is NVCaffe"
    SEED = r"No seed was given\. Using random_seed: (\d{1,19})\b"
    WEIGHTS = r"Finetuning from (.*\S)"
    SNAPSHOT = r"(?:Resuming|Restoring previous solver status) from (.*\S)"
    SAVED = r"Snapshotting to (?:(?:binary proto|HDF5) file )?(.*_iter_(\d{1,18})\S*)"
    SCORING = r"Running for (\d{1,9}) iterations\."
    HISTORY = "SGDSolver: restoring history"
    LAYER_TYPE = "Creating layer '([^']*)' of type '(.*)'"
    CONNECTION = r"(.+?) (?:<- .*\S|-> (.*\S))"  # of a layer to a bottom, or to a top


_EVENTS = re.compile("|".join(f"(?:{event.value})()" for event in Event), re.ASCII)
# Each event's groups are followed by an empty one, whose number tells that it has matched.
_ENDS = list(accumulate((re.compile(event.value).groups + 1 for event in Event), initial=0))
_BY_LAST_GROUP = {
    end: (event, start) for event, (start, end) in zip(Event, pairwise(_ENDS), strict=True)
}


def recognise(message: str) -> tuple[Event, *tuple[str, ...]] | None:
    """The event, and the text of each group of its pattern: "" for one that took no part."""
    if not ((found := _EVENTS.match(message)) and (end := found.lastindex)):
        return None
    event, start = _BY_LAST_GROUP[end]
    return event, *found.groups("")[start : end - 1]
