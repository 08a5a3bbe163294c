"""A pydantic-ai agent behind fasta2a, which has an A2A server of its own: PORT."""

import sys

import uvicorn
from fasta2a.pydantic_ai import agent_to_a2a
from pydantic_ai import Agent
from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel

PORT = int(sys.argv[1])


def pieces(messages):
    requests = [each for each in messages if isinstance(each, ModelRequest)]
    said = " ".join(str(part.content) for part in requests[-1].parts)
    return [said] if "echo" in said else ["turn ", str(len(requests))]


def answer(messages, _):
    return ModelResponse([TextPart("".join(pieces(messages)))])


async def stream(messages, _):
    for piece in pieces(messages):
        yield piece


agent = Agent(FunctionModel(answer, stream_function=stream))
app = agent_to_a2a(agent, url=f"http://127.0.0.1:{PORT}")
uvicorn.run(app, host="127.0.0.1", port=PORT, log_level="error")
