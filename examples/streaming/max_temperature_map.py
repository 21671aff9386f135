#!/usr/bin/env python3
"""Print the year and temperature of each usable reading.

A line of input is `station,YYYY-MM-DD,tenths of a degree`. Other lines are counted and skipped.
"""

import re
import sys

READING = re.compile(r"[^,]*,(\d{4})-\d\d-\d\d,([-+]?\d+)")

for line in sys.stdin:
    if reading := READING.fullmatch(line.strip()):
        print(reading[1], int(reading[2]), sep="\t")
    else:
        print("reporter:counter:Weather,Skipped lines,1", file=sys.stderr)
