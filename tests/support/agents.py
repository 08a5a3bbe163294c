async def echo(turn):
    return f"re: {turn.message.text}"


def texts(posts):
    return [post.text for post in posts]
