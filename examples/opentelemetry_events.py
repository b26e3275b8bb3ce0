"""A callback that sends each decision as an OpenTelemetry event, with nothing that a user or the model wrote.

    pip install opentelemetry-sdk
    python examples/opentelemetry_events.py

The events are printed. To ship them, put your collector's exporter in place of the console's.
"""

from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor, ConsoleLogRecordExporter

from guard import Guard, Result


def decision_events(provider: LoggerProvider):
    logger = provider.get_logger("depthguard")

    def emit(result: Result) -> None:
        decision, signals = result.decision, result.evidence.signals
        attributes = {
            "guard.record_id": result.id,
            "guard.action": decision.action,
            "guard.rules": [rule.name for rule in decision.rules],
            "guard.review_id": decision.review_id,
            "guard.policy_digest": decision.policy_digest,
            **{f"guard.signals.{name}": signal.score for name, signal in (signals.named() if signals else {}).items()},
        }
        logger.emit(event_name="guard.decision", attributes={k: v for k, v in attributes.items() if v is not None})

    return emit


if __name__ == "__main__":
    provider = LoggerProvider()
    provider.add_log_record_processor(BatchLogRecordProcessor(ConsoleLogRecordExporter()))
    guard = Guard.from_pretrained("HuggingFaceTB/SmolLM2-360M-Instruct", callbacks=[decision_events(provider)])
    guard.chat("Who wrote Middlemarch?", max_new_tokens=32)
    provider.shutdown()
