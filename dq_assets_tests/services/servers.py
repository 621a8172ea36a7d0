"""A real Postgres, MySQL and S3 server, on loopback, that tests can stop and start again."""

import json
import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

HOST = "127.0.0.1"
PASSWORD = "hunter2-s3cret"
ACCESS_KEY, SECRET_KEY = "test-access-key", "test-secret-key"


def free_ports(number):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(number)]


def program(name, package, *folders):
    found = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    assert found, f"these tests need `{name}` on PATH: install {package}"
    return Path(found)


class Postgres:
    def __init__(self, folder: Path):
        self.folder, self.running = folder, False
        [self.port] = free_ports(1)
        self._numbers = count()
        self._bin = program("pg_ctl", "postgresql", *sorted(Path("/usr/lib/postgresql").glob("*/bin"))[::-1]).parent
        self._user = "nobody" if os.geteuid() == 0 else None  # Postgres refuses to run as root.
        (folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(folder, self._user)
        self._call("initdb", "-U", "dq", "--pwfile=password", "--auth=scram-sha-256", "--no-sync", "-E", "UTF8")

    def start(self):
        if not self.running:
            options = f"-h {HOST} -p {self.port} -c unix_socket_directories= -c timezone=Asia/Kolkata -c fsync=off"
            self._call("pg_ctl", "start", "--wait", "--log=log", "-o", options)
            self.running = True

    def stop(self):
        if self.running:
            self._call("pg_ctl", "stop", "--wait", "--mode=fast")
            self.running = False

    @contextmanager
    def frozen(self):
        """It takes connections, and answers none."""
        pid = int((self.folder / "data/postmaster.pid").read_text().split()[0])
        os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(pid, signal.SIGCONT)

    def url(self, database):
        return f"postgresql://dq:{PASSWORD}@{HOST}:{self.port}/{database}"

    def new_database(self):
        name = f"test_{next(self._numbers)}"
        execute(self.url("postgres"), f"create database {name}")
        return self.url(name)

    def _call(self, command, *arguments):
        line = [self._bin / command, "-D", "data", *arguments]
        subprocess.run(line, cwd=self.folder, user=self._user, check=True, stdout=subprocess.DEVNULL)


def execute(url, statement, *parameters):
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, parameters or None)
        return cursor.fetchall() if cursor.description else None


class MySQL:
    def __init__(self, folder: Path):
        self.folder, self._process = folder, None
        [self.port] = free_ports(1)
        self._line = [program("mysqld", "mysql-server from conda-forge"), "--no-defaults", f"--datadir={folder}/data"]
        self._line += ["--user=root"] * (os.geteuid() == 0)
        subprocess.run([*self._line, "--initialize-insecure"], check=True, capture_output=True)
        self.url = f"mysql://root@{HOST}:{self.port}/shop"

    def start(self):
        import pymysql

        options = [f"--bind-address={HOST}", f"--port={self.port}", f"--socket={self.folder}/socket", "--mysqlx=OFF"]
        with (self.folder / "log").open("ab") as log:
            self._process = subprocess.Popen([*self._line, *options, "--default-time-zone=+05:30"], stderr=log)
        give_up = time.monotonic() + 120
        while True:
            try:
                return self.execute("create database shop", database=None)
            except pymysql.OperationalError:
                assert self._process.poll() is None and time.monotonic() < give_up, (self.folder / "log").read_text()
                time.sleep(0.2)

    def stop(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    def execute(self, statement, database="shop"):
        import pymysql

        with pymysql.connect(host=HOST, port=self.port, user="root", database=database, autocommit=True) as connection:
            connection.cursor().execute(statement)


class S3:
    """SeaweedFS."""

    BUCKET = "dq-tests"

    def __init__(self, folder: Path):
        self.folder, self._process = folder, None
        self._weed = program("weed", "seaweedfs from conda-forge")
        parts = [f"-{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
        self._ports = dict(zip(parts, free_ports(len(parts)), strict=True))
        self._numbers = count()
        credentials = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
        identity = {"name": "dq", "credentials": credentials, "actions": ["Admin", "Read", "Write", "List"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        self.endpoint = f"http://{HOST}:{self._ports['-s3.port']}"

    @property
    def environment(self):
        """With these, no AWS client looks anywhere else for credentials or a server."""
        return {
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_REGION": "us-east-1",
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "NO_PROXY": HOST,
        }

    def client(self):
        import boto3
        from botocore.config import Config

        keys = {"aws_access_key_id": ACCESS_KEY, "aws_secret_access_key": SECRET_KEY}
        config = Config(retries={"total_max_attempts": 1}, proxies={})
        return boto3.Session(region_name="us-east-1", **keys).client("s3", endpoint_url=self.endpoint, config=config)

    def start(self):
        if self._process:
            return
        line = [self._weed, "server", "-s3", f"-dir={self.folder}", f"-ip={HOST}", f"-ip.bind={HOST}"]
        line += ["-master.telemetry=false", "-s3.port.iceberg=0", "-s3.iam=false", "-s3.config=s3.json"]
        line += ["-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock", "-master.volumeSizeLimitMB=256"]
        line += ["-volume.max=32", "-volume.minFreeSpace=0", "-master.electionTimeout=500ms"]
        line += [f"{flag}={port}" for flag, port in self._ports.items()]
        with (self.folder / "log").open("ab") as log:
            self._process = subprocess.Popen(line, cwd=self.folder, stdout=log, stderr=log)
        self._wait_until_it_stores()

    def stop(self):
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None

    def new_place(self):
        return f"s3://{self.BUCKET}/test-{next(self._numbers)}"

    def _wait_until_it_stores(self):
        from botocore.exceptions import BotoCoreError, ClientError

        client, give_up = self.client(), time.monotonic() + 120
        while True:
            try:
                if not client.list_buckets()["Buckets"]:
                    client.create_bucket(Bucket=self.BUCKET)
                client.put_object(Bucket=self.BUCKET, Key="ready", Body=b"ready" * 1000)
                return
            except (BotoCoreError, ClientError):
                assert self._process.poll() is None and time.monotonic() < give_up, (self.folder / "log").read_text()
                time.sleep(0.2)
