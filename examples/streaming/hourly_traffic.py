#!/usr/bin/env python3
"""Turn a web server's log, in the common log format, into lines for `-reducer aggregate`.

The job's output has the requests, bytes and distinct visitors of each hour.
"""

import re
import sys

REQUEST = re.compile(r'(\S+) \S+ \S+ \[(\d+/\w+/\d+:\d\d)[^]]*\] ".*?" \d{3} (\d+|-)')

for line in sys.stdin.buffer:
    if request := REQUEST.match(line.decode(errors="replace")):
        visitor, hour, size = request.groups()
        print(f"LongValueSum:{hour} requests\t1")
        print(f"LongValueSum:{hour} bytes\t{size.replace('-', '0')}")
        print(f"UniqValueCount:{hour} visitors\t{visitor}")
    else:
        print("reporter:counter:Log,Skipped lines,1", file=sys.stderr)
