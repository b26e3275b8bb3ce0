"""The guard's spans and events in a program's own OpenTelemetry. They hold nothing that a user or the model wrote.

    pip install opentelemetry-sdk
    python examples/opentelemetry_events.py http://127.0.0.1:11434 llama3.1:8b

They are printed. To ship them, put your collector's exporters in place of the console's.
"""

import sys

from opentelemetry import logs, trace
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor, ConsoleLogRecordExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter

from guard import Guard

if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    tracers, loggers = TracerProvider(), LoggerProvider()
    tracers.add_span_processor(BatchSpanProcessor(ConsoleSpanExporter()))
    loggers.add_log_record_processor(BatchLogRecordProcessor(ConsoleLogRecordExporter()))
    trace.set_tracer_provider(tracers)
    logs.set_logger_provider(loggers)

    guard = Guard.from_endpoint(sys.argv[1], model=sys.argv[2], signals=False)
    with trace.get_tracer("my-agent").start_as_current_span("answer a question"):
        guard.chat("Who wrote Middlemarch?", max_new_tokens=32)
