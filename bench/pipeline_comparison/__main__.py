"""Times whole image pipelines beside Halide and OpenCV, and checks each result against NumPy's."""

import argparse
import sys

from comparison.contender import ContenderError
from pipeline_comparison import report
from pipeline_comparison.measurement import CONTENDERS, measure
from pipeline_comparison.pipelines import PIPELINES


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/compare-pipelines", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(PIPELINES)}")
    parser.add_argument("--only", type=lambda names: names.split(","), default=list(CONTENDERS))
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    if not set(options.names) <= set(PIPELINES):
        parser.error(f"the pipelines must be among {', '.join(PIPELINES)}")
    if not set(options.only) <= set(CONTENDERS):
        parser.error(f"the contenders must be among {', '.join(CONTENDERS)}")
    if options.rounds < 1:
        parser.error("there must be at least 1 round")
    return options


def main() -> None:
    options = parse_options()
    contenders = [each for name, some in CONTENDERS.items() if name in options.only for each in some]
    measurements = []
    try:
        for name in options.names or PIPELINES:
            print(f"compare-pipelines: {name}", file=sys.stderr)
            measurements.append(measure(name, contenders, options.rounds))
    except (ContenderError, OSError) as failure:
        sys.exit(f"compare-pipelines: {failure}")
    print(report.setting(), report.table(measurements), sep="\n\n")


if __name__ == "__main__":
    main()
