#!/usr/bin/env python3
"""Print each year's highest temperature. It reads what it prints, so it can also combine."""

import sys
from itertools import groupby

records = (line.split("\t") for line in sys.stdin)
for year, readings in groupby(records, key=lambda record: record[0]):
    print(year, max(int(temperature) for _, temperature in readings), sep="\t")
