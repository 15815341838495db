"""Runs under the Python that has transformers: FOLDER MAP BYTES.

It loads the model by the map, with the CPU in the place of each card and the disk in that of the host. It prints by how
much the logits then differ, and how many blocks `infer_auto_device_map` puts on a card of so many bytes.
"""

import json
import sys
import tempfile

import torch
from accelerate import infer_auto_device_map
from transformers import AutoModelForCausalLM

folder, device_map, room = sys.argv[1], json.loads(sys.argv[2]), int(sys.argv[3])
tokens = torch.tensor([[1, 5, 9, 200]])
whole = AutoModelForCausalLM.from_pretrained(folder)
with tempfile.TemporaryDirectory() as offload:
    stand_ins = {name: "disk" if place == "cpu" else "cpu" for name, place in device_map.items()}
    mapped = AutoModelForCausalLM.from_pretrained(folder, device_map=stand_ins, offload_folder=offload)
    difference = (whole(tokens).logits - mapped(tokens).logits).abs().max().item()
usual = infer_auto_device_map(whole, {0: room, "cpu": 10**10}, list(whole._no_split_modules))
blocks = sum(name.startswith("model.layers.") and place == 0 for name, place in usual.items())
print(json.dumps({"difference": difference, "blocks": blocks}))
