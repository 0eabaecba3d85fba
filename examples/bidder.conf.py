"""Gunicorn's settings for bidder.py."""

import os

wsgi_app = "bidder:app"
pythonpath = os.path.dirname(os.path.abspath(__file__))
bind = "127.0.0.1:8000"
workers = 2
worker_class = "uvicorn_worker.UvicornWorker"
preload_app = True
control_socket_disable = True
