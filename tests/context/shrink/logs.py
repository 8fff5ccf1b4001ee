"""Made-up traffic, written in the common log formats."""

import json
import random
import uuid
from datetime import datetime, timedelta

USERS = ["amara", "bo", "carlos", "dana", "emre", "fatima", "gus", "hana", "ivan", "jo"]
ROUTINE = [
    "Accepted connection from 10.0.{n}.{m}:{port}",
    "Session {id} opened for user {user}",
    "Stored block blk_{port}{port} of size {port} in {n} ms",
    "Cache hit for key orders:{port}",
    "Finished task {n}.0 in stage {m}.0 on worker-{m}",
]
ERRORS = [
    "Connection to db-{m}.internal:5432 refused",
    "Connection to db-{m}.internal:5432 reset",
    "Disk quota exceeded on /var/spool after {port} bytes",
    "Checksum mismatch in segment {n}",
]
FORMATS = {
    "log4j": "{t:%Y-%m-%d %H:%M:%S},{ms} {level} [pool-{n}] com.example.shop.Store: {text}",
    "zookeeper": "{t:%Y-%m-%d %H:%M:%S},{ms} - {level:5} [Worker:{n}:Store@{ms}] - {text}",
    "spark": "{t:%y/%m/%d %H:%M:%S} {level} storage.Store: {text}",
    "hdfs": "{t:%y%m%d %H%M%S} {n} {level} dfs.Store: {text}",
    "python": "{t:%Y-%m-%d %H:%M:%S},{ms} - shop.store - {level} - {text}",
    "python default": "{level}:shop.store:{text}",
    "syslog": "{t:%b %d %H:%M:%S} web1 shop[{ms}]: {lower}: {text}",
    "apache": "[{t:%a %b %d %H:%M:%S %Y}] [{lower}] {text}",
    "nginx": "{t:%Y/%m/%d %H:%M:%S} [{lower}] {ms}#0: *{n} {text}",
    "glog": "{level[0]}{t:%m%d %H:%M:%S}.{ms}000 {n} store.go:{ms}] {text}",
    "logfmt": 'time={t:%Y-%m-%dT%H:%M:%S}Z level={lower} msg="{text}" took={n}ms',
    "zap": "{t:%Y-%m-%dT%H:%M:%S}.{ms}Z\t{lower}\tshop/store.go:{ms}\t{text}",
    "compose": "shop-1  | {t:%Y-%m-%dT%H:%M:%S}.{ms}Z {level} {text}",
    "json": '{{"ts": "{t:%Y-%m-%dT%H:%M:%S}Z", "level": "{lower}", "msg": {quoted}, "pid": {ms}}}',
    "unpadded": "{t:%Y%m%d}-{t.hour}:{t.minute}:{t.second}:{ms}|Store|{n}|{lower}: {text}",
    "epoch": "{epoch}.{ms} {level} {text}",
    "compose without levels": "shop-1  | {t:%Y-%m-%dT%H:%M:%S}Z said {lower}: {text}",
    "pino": '{{"level":{number},"time":{epoch}{ms},"pid":{n},"msg":{quoted}}}',
}
START = datetime(2026, 3, 1, 9)


def line(style, second, level, text, *, n=1, ms=100):
    return FORMATS[style].format(
        t=START + timedelta(seconds=second),
        epoch=1772355600 + second,
        level=level,
        lower=level.lower(),
        number={"INFO": 30, "WARN": 40, "ERROR": 50}[level],
        text=text,
        quoted=json.dumps(text),
        n=n,
        ms=ms,
    )


def traffic(style, entries=2000):
    """A log in which about one entry in fifty is an error."""
    chance = random.Random(style)
    lines = []
    for second in range(entries):
        level, messages = ("ERROR", ERRORS) if chance.random() < 0.02 else ("INFO", ROUTINE)
        text = chance.choice(messages).format(
            n=chance.randrange(200),
            m=chance.randrange(9),
            port=chance.randrange(1024, 65536),
            id=uuid.UUID(int=chance.getrandbits(128)),
            user=chance.choice(USERS),
        )
        thread, ms = chance.randrange(1, 40), chance.randrange(100, 1000)
        lines.append(line(style, second, level, text, n=thread, ms=ms))
    return "\n".join(lines) + "\n"
