"""The rules that chat platforms share."""
