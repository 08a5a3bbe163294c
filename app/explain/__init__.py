"""`threadwise explain`: how saved messages would be routed, through the rules that the gateway runs."""
