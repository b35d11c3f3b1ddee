"""Draw the README's picture from two figures of a report. From the checkout: python docs/picture.py"""

from pathlib import Path

import numpy as np
from PIL import Image

from shockjax import page
from shockjax.gym.render import pixels

agents = {"learned policy": "agents/gradient-small", "send the maximum": "max", "naive rule": "naive"}
report = page.report("supply/small", agents, parts=["stress", "episode"], what_ifs="hormuz")
parts = pixels(report.figure("network", week=16)), pixels(report.figure("intensity"))
picture = Image.fromarray(np.vstack([np.pad(part, ((12,), (12,), (0,)), constant_values=255) for part in parts]))
picture.quantize(256, Image.Quantize.MAXCOVERAGE).save(Path(__file__).with_name("report.png"), optimize=True)
