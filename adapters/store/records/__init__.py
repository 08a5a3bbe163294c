"""The operator's side of the store: functions of a transaction. None is on a message's way."""
