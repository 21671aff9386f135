"""The Streaming word count's reducer, as most people would write it."""

import sys
import time


def main() -> None:
    current, total = None, 0
    for line in sys.stdin:
        word, count = line.split("\t")
        if word != current:
            if current is not None:
                sys.stdout.write(f"{current}\t{total}\n")
            current, total = word, 0
        total += int(count)
    if current is not None:
        sys.stdout.write(f"{current}\t{total}\n")
    print(f"reporter:counter:Script,CPU ms,{int(1000 * time.process_time())}", file=sys.stderr)


if __name__ == "__main__":
    main()
