"""What the subjects that a webhook got say, without their figures."""

import re


def gist(message):
    return re.split(r" at [\d<]|; ", message["title"])[0]


def titles(hook):
    return [gist(message) for message in hook.take()]
