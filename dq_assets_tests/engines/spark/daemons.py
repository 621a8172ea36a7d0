"""Spark's own servers, on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from dq_assets_tests.engines.spark.local import SETTINGS
from dq_assets_tests.services.servers import HOST, free_ports

QUICK = SETTINGS["conf"]["spark.driver.extraJavaOptions"]
TINY = SETTINGS["conf"] | {"spark.executor.extraJavaOptions": QUICK, "spark.sql.shuffle.partitions": "2"}


class Daemon:
    def __init__(self, folder, name, script, *arguments):
        import pyspark

        home, self.log = Path(pyspark.__file__).parent, folder / f"{name}.log"
        environment = {
            "SPARK_HOME": str(home),
            "SPARK_LOCAL_IP": HOST,
            "SPARK_SCALA_VERSION": "2.13",
            "SPARK_LOCAL_DIRS": str(folder / name),
            "SPARK_DAEMON_JAVA_OPTS": f"{QUICK} -Dspark.master.rest.enabled=false -Dspark.ui.enabled=false",
            "PYSPARK_PYTHON": sys.executable,
        }
        with self.log.open("wb") as log:
            line = [home / "bin" / script, *map(str, arguments)]
            self.process = subprocess.Popen(
                line, cwd=folder, env=os.environ | environment, stdout=log, stderr=log, start_new_session=True
            )

    def wait_for(self, port):
        give_up = time.monotonic() + 300
        while True:
            with suppress(OSError), socket.create_connection((HOST, port)):
                return
            assert self.process.poll() is None and time.monotonic() < give_up, self.log.read_text()
            time.sleep(0.2)

    def kill(self):
        """With its executors, as when a machine is lost."""
        if self.process.returncode is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


@contextmanager
def standalone(folder, memory="1g", tuning=TINY):
    """Gives the `engine` settings of a master with two workers, each of one core and `memory`, and the workers."""
    from dq_assets.engines.spark.session import stop

    [port] = free_ports(1)
    master, where = f"spark://{HOST}:{port}", ["--host", HOST, "--webui-port", 0]
    daemons = [Daemon(folder, "master", "spark-class", "org.apache.spark.deploy.master.Master", *where, "--port", port)]
    try:
        daemons[0].wait_for(port)
        for name in ("one", "two"):
            size = ["--cores", 1, "--memory", memory, "--work-dir", folder / name]
            daemons.append(
                Daemon(folder, name, "spark-class", "org.apache.spark.deploy.worker.Worker", *where, *size, master)
            )
        conf = {
            "spark.driver.host": HOST,
            "spark.driver.bindAddress": HOST,
            "spark.executor.memory": memory,
            "spark.cores.max": "2",
            "spark.scheduler.minRegisteredResourcesRatio": "1",
            "spark.scheduler.maxRegisteredResourcesWaitingTime": "300s",
        }
        yield {"type": "spark", "master": master, "conf": tuning | conf}, daemons[1:]
    finally:
        stop()
        for daemon in daemons:
            daemon.kill()


@contextmanager
def connect_server(folder):
    """Gives its address. Apart from what makes it quick to start, it has Spark's default settings."""
    [port] = free_ports(1)
    conf = {
        "spark.connect.grpc.binding.address": HOST,
        "spark.connect.grpc.binding.port": port,
        "spark.driver.host": HOST,
        "spark.ui.enabled": "false",
        "spark.driver.extraJavaOptions": QUICK,
    }
    options = [word for key, value in conf.items() for word in ("--conf", f"{key}={value}")]
    main = ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "--master", "local[2]"]
    server = Daemon(folder, "connect", "spark-submit", *main, *options, "spark-internal")
    try:
        server.wait_for(port)
        yield f"sc://{HOST}:{port}", server
    finally:
        server.kill()
