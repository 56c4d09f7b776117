"""What `serve --log` costs a server."""

from collections.abc import Iterator

from bench.contest import Options
from bench.online.deployment import deployed
from bench.online.over_http import SECONDS, prepare
from bench.online.report import Figure
from bench.online.scenarios import SINGLE_KEY
from bench.online.server import serving

NAME = "serving_log"
WAYS = {"no log": [], "--log": ["--log"], "--log-sample 1": ["--log", "--log-sample", "1"]}


def cost(_options: Options) -> Iterator[Figure]:
    with deployed(NAME, SINGLE_KEY.schema) as deployment:
        for way, options in WAYS.items():
            with serving(deployment, "serve", *options) as server:
                load = prepare(SINGLE_KEY, deployment, server)
                rate, latency = load.closed_loop(SECONDS).rate, load.at_rate(SINGLE_KEY.rate, SECONDS)
            measure = f"{SINGLE_KEY.about}, {way}: in a closed loop, and at {SINGLE_KEY.rate:,} requests/s"
            yield Figure(NAME, measure, f"{rate:,.0f} requests/s; {latency}")
