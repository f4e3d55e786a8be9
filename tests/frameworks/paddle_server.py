"""Usage: paddle_server.py SIDE. Serves on Paddle's inference engine; picture 60 has that side."""

import sys
import time

import numpy as np
import paddle
from paddle import inference, nn


def load_predictor():
    layers = [
        nn.Conv2D(3, 64, 3),
        nn.BatchNorm2D(64),
        nn.ReLU(),
        nn.Conv2D(64, 64, 3),
        nn.AdaptiveAvgPool2D(1),
    ]
    net = nn.Sequential(*layers)
    net.eval()
    paddle.jit.save(net, "model", [paddle.static.InputSpec([1, 3, None, None], "float32")])
    config = inference.Config("model.json", "model.pdiparams")
    config.disable_glog_info()
    return inference.create_predictor(config)


def answer(predictor, picture):
    predictor.get_input_handle(predictor.get_input_names()[0]).copy_from_cpu(picture)
    predictor.run()
    return predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()


def serve():
    predictor = load_predictor()
    for number in range(80):
        width = int(sys.argv[1]) if number == 60 else 64
        answer(predictor, np.ones((1, 3, width * 3 // 4, width), "float32"))
        time.sleep(0.08)
        print(f"request {number}", flush=True)


serve()
