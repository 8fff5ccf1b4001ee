"""Tool calls in the Responses format, beside those of `tests.tasks.context.chat`."""


class Responses:
    name = "responses"

    @staticmethod
    def call(id):
        return {"type": "function_call", "call_id": id, "name": "lookup", "arguments": "{}"}

    @staticmethod
    def results(**contents):
        kind = {"type": "function_call_output"}
        return [{**kind, "call_id": id, "output": text} for id, text in contents.items()]
