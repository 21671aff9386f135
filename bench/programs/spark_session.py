"""A Spark session that stays warm between jobs. Usage: spark_session.py FILE_SYSTEM CORES

Reads `JOB<TAB>IN<TAB>OUT[<TAB>PATTERN]` lines and answers each with one line of JSON. The jobs use
only DataFrame expressions, so no record passes through Python.
"""

import sys

from pyspark.sql import DataFrame, SparkSession, functions


def start(file_system: str, cores: int) -> SparkSession:
    settings = {
        "spark.master": f"local[{cores}]",
        "spark.driver.memory": "4g",
        "spark.driver.extraJavaOptions": "-XX:+UseParallelGC",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": str(2 * cores),
        "spark.hadoop.fs.defaultFS": file_system,
    }
    return SparkSession.builder.config(map=settings).getOrCreate()


def count_each(lines: DataFrame, items: functions.Column, target: str) -> None:
    counts = lines.select(functions.explode(items).alias("item")).groupBy("item").count()
    counts.write.csv(target, sep="\t")


def run(spark: SparkSession, job: str, source: str, target: str, pattern: str = "") -> None:
    lines = spark.read.text(source)
    if job == "wordcount":
        count_each(lines, functions.split("value", " "), target)
    elif job == "grep":
        # Spark looks for a plain string far faster than it runs a regular expression.
        candidates = lines.filter(lines.value.contains(pattern.partition("[")[0]))
        matches = functions.regexp_extract_all("value", functions.lit(pattern), 0)
        count_each(candidates, matches, target)
    elif job == "sort":
        lines.orderBy("value").write.text(target)
    else:
        raise ValueError(f"no job is called {job}")


def main() -> None:
    spark = start(sys.argv[1], int(sys.argv[2]))
    for line in sys.stdin:
        run(spark, *line.rstrip("\n").split("\t"))
        print("{}", flush=True)


if __name__ == "__main__":
    main()
