# `ttllcap serve` on a CPU. docs/serving.md tells how to run it, also as an Inference Endpoints container.
FROM python:3.12-slim

# On Linux, PyPI's torch brings gigabytes of CUDA libraries.
RUN pip install --no-cache-dir --index-url https://download.pytorch.org/whl/cpu torch torchvision
COPY . /source
RUN pip install --no-cache-dir "/source[serve,ocr]" && rm -r /source

# A volume on .cache takes the folder's owner, so the folder must be there.
RUN useradd --create-home --uid 1000 ttllcap && install -d -o ttllcap /home/ttllcap/.cache
USER 1000
WORKDIR /home/ttllcap
EXPOSE 8000
# Inference Endpoints put the model in /repository. Flags after the image's name come last, and so replace these.
ENTRYPOINT ["sh", "-c", "exec ttllcap serve --host 0.0.0.0 --port 8000 $(test -d /repository && echo --model /repository) \"$@\"", "ttllcap"]
