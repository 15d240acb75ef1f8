"""A Ray cluster that talks to nothing but loopback. Import this before Ray."""

import contextlib
import os
import tempfile
from unittest import mock

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
# Otherwise Ray swaps the loopback address for the one that a socket towards a public name server gets. Despite its
# name, this holds on Linux too.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"


@contextlib.contextmanager
def cluster(cpus):
    import ray
    from ray._private.node import Node

    # Even with the dashboard and the statistics off, the API server starts and asks cloud metadata services where it
    # is. No option stops that. So does the detection of TPUs, unless it is told that there are none.
    with tempfile.TemporaryDirectory(prefix="ray") as folder, mock.patch.object(Node, "start_api_server"):
        ray.init(
            address="local",
            num_cpus=cpus,
            num_gpus=0,
            resources={"TPU": 0},
            object_store_memory=200 << 20,
            include_dashboard=False,
            log_to_driver=False,
            _node_ip_address="127.0.0.1",
            _temp_dir=folder,
        )
        try:
            assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
            yield
        finally:
            ray.shutdown()
