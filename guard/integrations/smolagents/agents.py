"""smolagents' two agents, with every tool and managed agent behind the gate."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from smolagents import ActionStep, AgentError, ChatMessage, CodeAgent, LocalPythonExecutor, ToolCall, ToolCallingAgent
from smolagents.agents import MultiStepAgent
from smolagents.utils import AgentExecutionError, AgentParsingError

from guard.enforcement.approvals import Corrected
from guard.enforcement.corrected_calls import corrected_values, correction_notice
from guard.errors import Blocked, GuardError, Held, InputError
from guard.evidence import Message, Result
from guard.integrations.replies import Call, decided_calls
from guard.integrations.smolagents.model import GuardModel, only_answers, tool_call

_SYSTEM_PROMPT = "Do the user's task, then answer in plain text.{{ ' ' + custom_instructions if custom_instructions }}"


class _GuardedAgent(MultiStepAgent):  # type: ignore[misc]
    """What both kinds of agent share: a conversation for each run, and a claim before each tool."""

    def __init__(self, tools: list[Any], model: GuardModel, **options: Any) -> None:
        if not isinstance(model, GuardModel):
            raise InputError(f"{type(self).__name__} needs model=GuardModel(guard), not a {type(model).__name__}.")
        super().__init__(tools=tools, model=model.in_new_conversation(), **options)
        self._ran: list[str] = []
        """The name of the tool of each call that has run in this conversation, in order."""
        self._stopped_by: GuardError | None = None
        self._notices: list[str] = []
        """What the model must be told of this step's calls that ran with other arguments than it remembers."""

    def run(self, task: str, stream: bool = False, reset: bool = True, *args: Any, **options: Any) -> Any:
        """Do a task as smolagents does. Unless `reset` is false, it is a new conversation in the log."""
        if reset:
            self.model: GuardModel = self.model.in_new_conversation()
            self._ran = []
        return super().run(task, stream, reset, *args, **options)

    def _step_stream(self, memory_step: ActionStep) -> Iterator[Any]:
        """smolagents shows every error to the model and goes on. A case still pending, or a failed store, must not."""
        self._step, self._stopped_by, self._notices = memory_step, None, []
        try:
            yield from super()._step_stream(memory_step)
        except AgentError as error:
            if memory_step.model_output_message is None and isinstance(error.__cause__, GuardError):
                raise error.__cause__ from None
            if self._stopped_by is None:
                raise
        finally:
            if self._notices:
                memory_step.observations = "\n".join([*self._notices, memory_step.observations or ""])
        if self._stopped_by:
            raise self._stopped_by

    def _through_gate(self, name: str, arguments: Mapping[str, Any], run: Callable[[Mapping[str, Any]], Any]) -> Any:
        if self._stopped_by:
            raise self._stopped_by
        try:
            with ExitStack() as stack:
                claimed = self._claim(stack, name, arguments)
                self._ran.append(name)
                return run(claimed)
        except (GuardError, AgentError) as error:
            # What stopped a managed agent arrives wrapped, and stops its manager too.
            cause = error if isinstance(error, GuardError) else error.__cause__
            if isinstance(cause, GuardError) and not isinstance(cause, Blocked | InputError):
                self._stopped_by = cause
            raise

    def _claim(self, stack: ExitStack, name: str, arguments: Mapping[str, Any]) -> Mapping[str, Any]:
        """Wait for the right to run a call, and give its arguments, which a reviewer may have corrected."""
        notices: list[str] = []
        followed: set[int | None] = set()
        function = getattr(self.tools.get(name), "forward", None)
        while True:
            try:
                stack.enter_context(self.model.guard.enforcer.invoking(name, arguments, self._source(), function))
                self._notices += notices
                return arguments
            except Held as held:
                self.model.decided(held.result)
            except Corrected as corrected:
                if corrected.approved.correction in followed:
                    raise
                followed.add(corrected.approved.correction)
                arguments, notices = corrected_values(arguments, corrected.call), [correction_notice(corrected.call)]

    def _source(self) -> Result:
        """The step's answer. Rules about earlier tools must also see those that its own code has just called."""
        result: Result = self._step.model_output_message.raw
        request = result.evidence.request
        if request is None:
            return result
        unlisted = Counter(self._ran) - Counter(call.name for each in request.messages for call in each.tool_calls)
        ran = tuple(Message(role="tool", name=name) for name in unlisted.elements())
        request = request.model_copy(update={"messages": request.messages + ran})
        return result.model_copy(update={"evidence": result.evidence.model_copy(update={"request": request})})


class GuardedToolCallingAgent(_GuardedAgent, ToolCallingAgent):  # type: ignore[misc]
    """Calls are written in the model's own syntax and run in order. Plain text is the final answer."""

    def __init__(self, tools: list[Any], model: GuardModel, **options: Any) -> None:
        super().__init__(tools, model, **options)
        if not options.get("prompt_templates"):
            # The stock prompts teach a call syntax of their own, and put the answer where text rules do not look.
            self.prompt_templates["system_prompt"] = _SYSTEM_PROMPT
            self.prompt_templates["managed_agent"]["task"] = "{{task}}"

    def process_tool_calls(self, chat_message: ChatMessage, memory_step: ActionStep) -> Iterator[Any]:
        """Run an answer's released calls in order, and tell the model why the others did not run."""
        released = [Call(one.id, one.function.name, one.function.arguments) for one in chat_message.tool_calls or ()]
        calls = decided_calls(chat_message.raw, released)
        if not calls and not only_answers(self.tools["final_answer"]):
            raise AgentParsingError("To give the answer, call final_answer.", self.logger)
        calls = calls or [Call(chat_message.raw.id, "final_answer", {"answer": chat_message.content})]
        chat_message.tool_calls = chat_message.tool_calls or []
        memory_step.tool_calls, observations = [], []
        for call in calls:
            if call.id != chat_message.raw.id:
                memory_step.tool_calls.append(ToolCall(call.name, call.arguments, call.id))
            if call.refusal:
                self.logger.log_error(call.refusal)
                observations.append(call.refusal)
            else:
                alone = replace(memory_step, observations=None)
                yield from super().process_tool_calls(replace(chat_message, tool_calls=[tool_call(call)]), alone)
                observations.append(alone.observations)
            if memory_step.tool_calls:
                memory_step.observations = "\n".join(observations)
        memory_step.tool_calls = memory_step.tool_calls or None

    def execute_tool_call(self, tool_name: str, arguments: dict[str, Any]) -> Any:
        """Run one tool or managed agent, once the gate lets it through."""
        run = super().execute_tool_call
        if only_answers(self.tools.get(tool_name)):
            return run(tool_name, arguments)
        try:
            # With a variable's value in place of its name, it is another call than the one that was decided.
            real = self._substitute_state_variables(arguments)
            return self._through_gate(
                tool_name, real, lambda claimed: run(tool_name, arguments if claimed is real else claimed)
            )
        except GuardError as error:
            raise AgentExecutionError(str(error), self.logger) from error


class GuardedCodeAgent(_GuardedAgent, CodeAgent):  # type: ignore[misc]
    """Each call that the code makes is decided on its real arguments, with the evidence of the code's generation."""

    def __init__(self, tools: list[Any], model: GuardModel, **options: Any) -> None:
        if options.get("executor") or options.get("executor_type", "local") != "local":
            raise InputError(
                "The gate cannot follow tools into another executor. Leave out executor and executor_type."
            )
        super().__init__(tools, model, **options)

    def create_python_executor(self) -> LocalPythonExecutor:
        """The local executor, with each tool behind the gate."""
        # The stock time limit would count a reviewer's time, and report a call as failed after it has run.
        defaults = {"max_print_outputs_length": self.max_print_outputs_length, "timeout_seconds": None}
        return _Executor(self._behind_gate, self.additional_authorized_imports, **defaults | self.executor_kwargs)

    def _behind_gate(self, name: str, tool: Any) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            if len(args) == 1 and not kwargs and isinstance(args[0], dict) and args[0].keys() <= tool.inputs.keys():
                kwargs, args = args[0], ()
            if len(args) > len(tool.inputs):
                raise TypeError(f"{name} takes these arguments: {', '.join(tool.inputs)}")
            arguments = dict(**dict(zip(tool.inputs, args, strict=False)), **kwargs)
            return self._through_gate(name, arguments, lambda claimed: tool(**claimed))

        return tool if only_answers(tool) else call


class _Executor(LocalPythonExecutor):  # type: ignore[misc]
    def __init__(self, behind_gate: Callable[[str, Any], Callable[..., Any]], *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._behind_gate = behind_gate

    def send_tools(self, tools: dict[str, Any]) -> None:
        super().send_tools({name: self._behind_gate(name, tool) for name, tool in tools.items()})
