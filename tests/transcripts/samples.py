"""Made-up transcripts in each host's format.

Those of Claude Code, Codex and Gemini follow files that their programs wrote. Whatever must never be stored says NOISE.
"""

import json
import uuid

AT = "2026-03-04T10:00:00.000Z"
SESSION = "e7445475-4455-4260-b152-97366bd5d723"


def jsonl(lines):
    return "".join(json.dumps(line) + "\n" for line in lines)


def claude(speaker, content, **fields):
    common = {"uuid": str(uuid.uuid4()), "timestamp": AT, "sessionId": SESSION, "cwd": "/code/garden"}
    return {"type": speaker, "message": {"role": speaker, "content": content}, "isSidechain": False, **common, **fields}


def claude_code(question, answer):
    return [
        {"type": "queue-operation", "operation": "enqueue", "content": "NOISE"},
        {"type": "attachment", "attachment": {"type": "hook_additional_context", "content": ["NOISE"]}},
        claude("user", [{"type": "text", "text": f"<ide_opened_file>NOISE</ide_opened_file>{question}"}]),
        claude("assistant", [{"type": "thinking", "thinking": "NOISE"}]),
        claude("assistant", [{"type": "tool_use", "name": "Bash", "input": {"command": "NOISE"}}]),
        claude("user", [{"type": "tool_result", "content": [{"type": "text", "text": "NOISE"}]}]),
        claude("user", "NOISE", isMeta=True),
        claude("user", "NOISE", isCompactSummary=True),
        claude("user", "NOISE", origin={"kind": "task-notification"}),
        claude("assistant", "NOISE", isSidechain=True),
        claude("assistant", "NOISE", isApiErrorMessage=True),
        claude("user", "<command-name>/compact</command-name>\n  <command-args></command-args>"),
        claude("user", "<bash-stdout>NOISE</bash-stdout><bash-stderr></bash-stderr>"),
        claude("user", [{"type": "text", "text": "[Request interrupted by user]"}]),
        {"type": "api-request-blob", "message": {"role": "user", "content": "NOISE"}},
        claude("assistant", [{"type": "text", "text": answer}]),
    ]


def codex(question, answer, source="cli"):
    def message(role, text):
        part = {"type": "output_text" if role == "assistant" else "input_text", "text": text}
        return {
            "timestamp": AT,
            "type": "response_item",
            "payload": {"type": "message", "role": role, "content": [part]},
        }

    return [
        {"timestamp": AT, "type": "session_meta", "payload": {"id": SESSION, "cwd": "/code/garden", "source": source}},
        message("developer", "NOISE"),
        message("user", "# AGENTS.md instructions for /code/garden\n\n<INSTRUCTIONS>NOISE</INSTRUCTIONS>"),
        message("user", "<environment_context>\n  <cwd>NOISE</cwd>\n</environment_context>"),
        message("user", question),
        {"timestamp": AT, "type": "event_msg", "payload": {"type": "user_message", "message": question}},
        {"type": "response_item", "payload": {"type": "reasoning", "summary": [{"type": "text", "text": "NOISE"}]}},
        {"type": "response_item", "payload": {"type": "function_call_output", "output": "NOISE"}},
        message("user", "<user_shell_command>\n<result>NOISE</result>\n</user_shell_command>"),
        message("assistant", answer),
        {"type": "compacted", "payload": {"message": "NOISE"}},
    ]


def gemini(question, answer):
    typed = [{"text": f"<hook_context>NOISE</hook_context>\n\n{question}"}]
    return [
        {"sessionId": SESSION, "projectHash": "b106", "startTime": AT, "kind": "main"},
        {"id": "a", "timestamp": AT, "type": "user", "content": [{"text": "<session_context>NOISE</session_context>"}]},
        {"id": "b", "timestamp": AT, "type": "user", "content": [*typed, {"text": "NOISE"}], "displayContent": typed},
        {"$set": {"lastUpdated": AT}},
        {"id": "c", "timestamp": AT, "type": "user", "content": [{"functionResponse": {"response": "NOISE"}}]},
        {
            "id": "d",
            "timestamp": AT,
            "type": "gemini",
            "content": [{"text": "NOISE", "thought": True}, {"text": answer}],
        },
        {"id": "e", "timestamp": AT, "type": "info", "content": "NOISE"},
    ]


def cursor(question, answer):
    typed = f"<timestamp>NOISE</timestamp>\n<user_query>\n{question}\n</user_query>"
    said = [{"type": "text", "text": answer}, {"type": "tool_use", "name": "Shell", "input": {"command": "NOISE"}}]
    return [
        {"role": "user", "message": {"content": [{"type": "text", "text": typed}]}},
        {"role": "assistant", "message": {"content": said}},
    ]


def vscode(question, answer):
    return [
        {"type": "session.start", "data": {"sessionId": SESSION}, "id": "a", "timestamp": AT},
        {"type": "user.message", "data": {"content": question}, "id": "b", "timestamp": AT},
        {"type": "tool.execution_complete", "data": {"result": {"content": "NOISE"}}, "id": "c", "timestamp": AT},
        {
            "type": "assistant.message",
            "data": {"content": answer, "reasoningText": "NOISE"},
            "id": "d",
            "timestamp": AT,
        },
    ]


BY_HOST = {"claude-code": claude_code, "codex": codex, "gemini": gemini, "cursor": cursor, "vscode": vscode}
