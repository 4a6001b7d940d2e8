"""Runs OpenHands' default agent on the task. Its SDK has no command of its own."""

import json
import os
import uuid
from pathlib import Path

from openhands.sdk import LLM, AgentContext, Conversation
from openhands.sdk.conversation.response_utils import get_agent_final_response
from openhands.sdk.mcp.config import coerce_mcp_config
from openhands.tools.preset.default import get_default_agent

env = os.environ
api = env["FAIRTRIAL_API"]
provider = "anthropic" if api == "messages" else "openai"
llm = LLM(
    model=provider + "/" + env["FAIRTRIAL_MODEL"],
    base_url=env[provider.upper() + "_BASE_URL"],
    api_key=env[provider.upper() + "_API_KEY"],
    api_mode="responses" if api == "responses" else "chat",
)
extras = {"agent_context": AgentContext(load_user_skills=True, load_project_skills=True)}
if env.get("FAIRTRIAL_MCP_FILE"):
    servers = json.loads(Path(env["FAIRTRIAL_MCP_FILE"]).read_text())["mcpServers"]
    extras["mcp_config"] = coerce_mcp_config(servers)
conversation = Conversation(
    get_default_agent(llm, cli_mode=True).model_copy(update=extras),
    workspace=os.getcwd(),
    # The same id in the same folder continues the conversation for a follow-up.
    persistence_dir=env["FAIRTRIAL_SCRATCH"] + "/openhands",
    conversation_id=uuid.UUID(int=1),
    delete_on_close=False,
)
conversation.send_message(Path(env["FAIRTRIAL_TASK_FILE"]).read_text(encoding="utf-8"))
conversation.run()
closing = get_agent_final_response(conversation.state.events)
Path(env["FAIRTRIAL_OUTPUT_FILE"]).write_text(closing, encoding="utf-8")
conversation.close()
