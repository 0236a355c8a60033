"""Custom nodes for `record.py`. Copy this file into a spare ComfyUI's custom_nodes folder.

It also replaces the work of the four stock nodes that need a model. Their inputs stay as they are.
"""

import time

import comfy.utils
import nodes
import torch


class Step:
    """Passes a picture on after a while, reporting its progress, or raises."""

    RETURN_TYPES = ("IMAGE",)
    FUNCTION = "run"

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"image": ("IMAGE",), "seconds": ("INT",), "error": ("STRING",)}}

    def run(self, image, seconds, error):
        bar = comfy.utils.ProgressBar(seconds * 10)
        for _ in range(seconds * 10):
            nodes.before_node_execution()  # raises after POST /interrupt
            time.sleep(0.1)
            bar.update(1)
        if error:
            raise RuntimeError(error)
        return (image,)


def decode(self, vae, samples):
    count, _, height, width = samples["samples"].shape
    return (torch.rand(count, height * 8, width * 8, 3),)


nodes.CheckpointLoaderSimple.load_checkpoint = lambda self, ckpt_name: ("model", "clip", "vae")
nodes.CLIPTextEncode.encode = lambda self, clip, text: (text,)
nodes.KSampler.sample = lambda self, latent_image, **_: (latent_image,)
nodes.VAEDecode.decode = decode

NODE_CLASS_MAPPINGS = {"Step": Step}
