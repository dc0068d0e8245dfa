"""Tool calls, from the request to the record. The chat is one caller, and nothing here knows of its messages.

gate.submit -> gate.advance -> (decisions.decide -> gate.advance) -> running.run -> gate.finish
"""
