"""Every row, in the order of running. Rows that share an input are neighbours."""

from bench.rows import files, jobs, metadata, network, scale, shapes, strain

COMPARED = [
    jobs.WORD_COUNT,
    jobs.GREP,
    jobs.TINY_JOB,
    jobs.SORT_ONE_REPLICA,
    jobs.SORT_THREE_REPLICAS,
    files.PUT,
    files.GET,
    jobs.STREAMING_CAT,
    files.WEBHDFS_READ,
    files.WEBHDFS_WRITE,
    files.SMALL_FILES,
    metadata.LIST,
    metadata.CALLS,
    metadata.START,
    jobs.STREAMING_PYTHON,
    network.PUT_ON_ETHERNET,
    network.LOCALITY,
    metadata.MEMORY,
]
SENGI_ALONE = [*shapes.ROWS, *strain.ROWS, *scale.ROWS]
