"""Celery settings for stepwell's own app. An app that stepwell joins keeps its own."""

task_default_queue = "stepwell"
# RabbitMQ replicates no other type, and a start message is the only copy. Other brokers ignore it.
task_default_queue_type = "quorum"

# The database holds every result, and a result backend would slow a publish to a dead broker.
task_ignore_result = True

# A busy process must not sit on messages that an idle one could take.
worker_prefetch_multiplier = 1
worker_lost_wait = 1.0
worker_consumer = "stepwell.tasks.consumer:Consumer"
worker_cancel_long_running_tasks_on_connection_loss = False

broker_connection_retry_on_startup = True
broker_connection_max_retries = None
# A worker gives up a silent connection to RabbitMQ after two of these. The default is 120 seconds.
broker_heartbeat = 15
# Or a worker exits when Redis is demoted or full, and at RabbitMQ's consumer timeout.
broker_channel_error_retry = True
broker_transport_options = {
    # A start that is sent through this app returns only when RabbitMQ has stored it.
    "confirm_publish": True,
    # By default kombu waits for ever for a Redis that has gone without a word, and an idle worker
    # for 51 seconds.
    "socket_timeout": 5,
    "socket_connect_timeout": 5,
    "health_check_interval": 3,
    # A start message that a killed worker held comes back after this many seconds. Redis applies
    # it to all that is under these keys, so they must not be shared with another Celery app.
    "visibility_timeout": 60,
    "unacked_key": "stepwell.unacked",
    "unacked_index_key": "stepwell.unacked_index",
    "unacked_mutex_key": "stepwell.unacked_mutex",
    # By default kombu looks for such messages only every 100 seconds.
    "unacked_restore_interval": 5,
    "unacked_restore_throttle": 1,
    # A process that is killed while it looks would keep all others from looking for five minutes.
    "unacked_mutex_expire": 10,
}

# Schedules live in the database, so beat needs no state file.
beat_scheduler = "celery.beat:Scheduler"
