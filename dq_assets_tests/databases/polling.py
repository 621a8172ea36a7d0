"""A reader of Postgres that never stops asking."""

import threading
from contextlib import contextmanager


@contextmanager
def polling(url, query):
    """The answers, and the errors, that it gets meanwhile."""
    import psycopg

    seen, done = set(), threading.Event()

    def poll():
        with psycopg.connect(url, autocommit=True, prepare_threshold=None) as reader:
            while not done.wait(0.002):
                try:
                    seen.add(reader.execute(query).fetchone())
                except psycopg.Error as error:
                    seen.add(str(error))

    thread = threading.Thread(target=poll)
    thread.start()
    try:
        yield seen
    finally:
        done.set()
        thread.join()
