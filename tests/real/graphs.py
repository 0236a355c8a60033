"""Pieces of ComfyUI workflows, in the form that POST /prompt takes."""


def node(class_type, title=None, **inputs):
    return {"class_type": class_type, "inputs": inputs, "_meta": {"title": title or class_type}}


def blank(color, count=1):
    return node("EmptyImage", width=64, height=48, batch_size=count, color=color)


def save(source, prefix="jobbot-test", title=None):
    return node("SaveImage", title, images=[source, 0], filename_prefix=prefix)
