"""Compress a folder on a Dask cluster. It needs `pip install "dask[distributed]"`.

    python examples/dask_folder.py PHOTOS ARCHIVES [SCHEDULER_ADDRESS]

Without an address it starts a small cluster on this machine. The workers of a real one need
pcacompress installed, and must see both folders under the same paths.
"""

import sys

from distributed import Client, LocalCluster

import pcacompress


def compress(photos, archives, cluster):
    with Client(cluster) as client:
        # A job writes a file, so Dask must not answer it from an earlier result.
        executor = client.get_executor(pure=False)
        totals = pcacompress.encode_many(photos, archives, skip_existing=True, executor=executor)
    for failure in totals.failures:
        print(failure.reason, file=sys.stderr)
    print(f"{totals.written} written, {totals.skipped} skipped, {len(totals.failures)} failed")
    return 1 if totals.failures else 0


def main(photos, archives, address=None):
    if address:
        return compress(photos, archives, address)
    quiet = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": "ERROR"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **quiet) as cluster:
        return compress(photos, archives, cluster)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) in (3, 4) else __doc__)
