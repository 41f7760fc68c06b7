"""Loads a model of transformers into a GPU through gpupath, and saves it again: checkpoint.py MODEL NEW_FOLDER"""

import sys
import time

import gpupath
from transformers import AutoModel

with gpupath.fast_loading():
    model = AutoModel.from_pretrained(sys.argv[1], device_map="auto")
print(gpupath.last_load())

start = time.perf_counter()
saved = gpupath.save_safetensors_async(model.state_dict(), sys.argv[2], {"format": "pt"}, max_shard_size="2GB")
print(f"training could go on after {time.perf_counter() - start:.2f} s")
saved.result()
print(f"on the drive after {time.perf_counter() - start:.2f} s")
