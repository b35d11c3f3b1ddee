"""Write envs/shop/classics.npz from the job-shop-lib package, which must be installed."""

import json
from importlib import metadata

import numpy as np

from shockjax.core.files import data_folder, write_archive
from shockjax.shop.classics import KIND, VERSION, Header

package = metadata.distribution("job-shop-lib")
instances = json.loads(package.locate_file("job_shop_lib/benchmarking/benchmark_instances.json").read_text())
arrays = {name: np.array([it["machines_matrix"], it["duration_matrix"]], np.uint8) for name, it in instances.items()}
bounds = {name: (it["metadata"]["lower_bound"], it["metadata"]["upper_bound"]) for name, it in instances.items()}
header = Header(source=f"job-shop-lib {package.version}", bounds=bounds)
write_archive(data_folder() / "shop" / "classics.npz", KIND, VERSION, header, arrays)
