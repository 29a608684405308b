"""Lay out a conversation as the one text that a chat model was trained to continue."""

import itertools
import json
import os
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any, NoReturn, TypeAlias

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from micrograd_lesson.llm.model import LanguageModel
from micrograd_lesson.llm.text_files import TextFiles

Messages: TypeAlias = Sequence[Mapping[str, Any]]

ROLES = ("system", "user", "assistant")


def apply_template(
    model: LanguageModel | str | os.PathLike[str],
    /,
    messages: Messages,
    *,
    add_generation_prompt: bool = True,
    enable_thinking: bool = False,
) -> str:
    """The text for messages such as [{"role": "user", "content": "Hello"}].

    Give a loaded model, or a model's folder. With the generation prompt the text ends where the
    assistant's answer begins. With `enable_thinking`, a model that can reason first is told to.
    """
    if not messages or not all(map(_is_message, messages)):
        raise ValueError(
            'Give a list of messages such as [{"role": "user", "content": "Hello"}], with only '
            "text as their content."
        )
    files = model.text_files if isinstance(model, LanguageModel) else TextFiles(model)
    source, special_tokens = _template(files), files.special_tokens()
    if not isinstance(enable_thinking, bool):
        raise TypeError(f"enable_thinking is True or False, not {enable_thinking!r}.")
    if enable_thinking and "enable_thinking" not in source:
        raise ValueError(
            f"The chat template in {files.folder} has no switch for thinking. Leave out --think "
            "(enable_thinking), or choose a model that has one, such as Qwen3.5."
        )
    # A template is a small program that came with a download, so it runs in a sandbox.
    sandbox = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    sandbox.filters["tojson"] = _to_json

    def render(messages: Messages) -> str:
        return sandbox.from_string(source).render(
            special_tokens,
            messages=messages,
            add_generation_prompt=add_generation_prompt,
            enable_thinking=enable_thinking,
            tools=None,
            documents=None,
            raise_exception=_refuse,
            strftime_now=datetime.now().strftime,
        )

    # No template says whether it wants a role's content as a string or as a list of parts.
    failures = []
    for changes in itertools.product([False, True], repeat=len(ROLES)):
        changed = set(itertools.compress(ROLES, changes))
        try:
            return _whole(render, [_in_form(m, other=m["role"] in changed) for m in messages])
        except Exception as error:  # whatever that program raised
            failures.append(error)
    raise ValueError(f"The chat template in {files.folder} failed: {failures[0]}")


def _template(files: TextFiles) -> str:
    if "chat_template.jinja" in files.contents:
        return files.contents["chat_template.jinja"].decode("utf-8-sig")
    template = files.settings("tokenizer_config.json").get("chat_template")
    if isinstance(template, list):
        template = {entry["name"]: entry["template"] for entry in template}.get("default")
    if not template:
        raise ValueError(
            f"{files.folder} has no chat template, in chat_template.jinja or "
            "tokenizer_config.json. Give this model a plain prompt, or choose its Instruct version."
        )
    return template


class Part(dict[str, str]):
    """{"type": "text", "text": ...}, which a template that expects a string would print as is."""

    def __repr__(self) -> str:
        _refuse("It prints a list of parts as if that were text. Give the content as a string.")


def _is_message(message: Any) -> bool:
    if not isinstance(message, Mapping) or not isinstance(message.get("role"), str):
        return False
    content = message.get("content")
    if not isinstance(content, list):
        return isinstance(content, str)
    return all(isinstance(part, Mapping) and isinstance(part.get("text"), str) for part in content)


def _texts(message: Mapping[str, Any]) -> list[str]:
    content = message["content"]
    return [content] if isinstance(content, str) else [part["text"] for part in content]


def _holding(message: Mapping[str, Any], texts: list[str], as_parts: bool) -> dict[str, Any]:
    parts = [Part(type="text", text=text) for text in texts]
    return {**message, "content": parts if as_parts else "".join(texts)}


def _in_form(message: Mapping[str, Any], other: bool) -> dict[str, Any]:
    return _holding(message, _texts(message), isinstance(message["content"], list) != other)


def _whole(render: Callable[[Messages], str], messages: Messages) -> str:
    """What the template gives, provided that no message's text is missing from it."""
    # A short text may be there by chance, as "a" is in "assistant", so try with markers too.
    marked = []
    for i, message in enumerate(messages):
        markers = [text.strip() and f"@{i}.{j}@" for j, text in enumerate(_texts(message))]
        marked.append(_holding(message, markers, isinstance(message["content"], list)))
    for conversation in (marked, messages):
        laid_out = render(conversation)
        for number, message in enumerate(conversation, 1):
            if not all(_kept(text, message["role"], laid_out) for text in _texts(message)):
                _refuse(
                    f"It drops text from message {number} ({message['role']}). Move that text to "
                    "another message, or lay out the prompt yourself and give it without chat."
                )
    return laid_out


def _kept(text: str, role: str, laid_out: str) -> bool:
    """A template may change the white space, or write a text as JSON."""
    if role == "assistant":  # reasoning models are trained without their earlier thoughts
        text = text.rpartition("</think>")[-1]
    spellings = (text, _to_json(text.strip())[1:-1])
    return any("".join(each.split()) in "".join(laid_out.split()) for each in spellings)


def _to_json(value: object, ensure_ascii: bool = False, **options: Any) -> str:
    """Jinja's own filter escapes < and > for HTML, which no model saw in training."""
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


def _refuse(reason: str) -> NoReturn:
    raise TemplateError(reason)
