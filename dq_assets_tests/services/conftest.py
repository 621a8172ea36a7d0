from dq_assets_tests.services.fixtures import mysql, postgres, postgres_server, s3, s3_server

__all__ = ["mysql", "postgres", "postgres_server", "s3", "s3_server"]
