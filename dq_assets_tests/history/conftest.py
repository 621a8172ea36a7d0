from dq_assets_tests.services.fixtures import postgres, postgres_server, s3, s3_server

__all__ = ["postgres", "postgres_server", "s3", "s3_server"]
