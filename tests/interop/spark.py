"""Sums a file of numbers with Spark, by way of Parquet, and checks that Spark sees its blocks."""

import sys

from pyspark.sql import SparkSession

source, result = sys.argv[1:]
options = {"spark.ui.enabled": "false", "spark.driver.bindAddress": "127.0.0.1"}
options["spark.ui.showConsoleProgress"] = "false"
spark = SparkSession.builder.master("local[1]").config(map=options).getOrCreate()

lines = spark.sparkContext.textFile(source)._jrdd.rdd().firstParent(None)
hosts = [lines.preferredLocations(split).mkString(",") for split in lines.partitions()]
print("Spark's splits are on", hosts)
assert len(hosts) == 4 and all("127.0.0.1" in each for each in hosts)

spark.read.schema("n long").csv(source).write.parquet(f"{result}/parquet")
spark.read.parquet(f"{result}/parquet").selectExpr("count(n)", "sum(n)").write.csv(f"{result}/csv")
