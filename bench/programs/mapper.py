"""The Streaming word count's mapper, as most people would write it."""

import sys
import time


def main() -> None:
    for line in sys.stdin:
        for word in line.split():
            sys.stdout.write(f"{word}\t1\n")
    print(f"reporter:counter:Script,CPU ms,{int(1000 * time.process_time())}", file=sys.stderr)


if __name__ == "__main__":
    main()
