FROM python:3.11-slim
WORKDIR /src
COPY requirements.txt .
RUN pip install --no-cache-dir -r requirements.txt
COPY . .
RUN pip install --no-cache-dir --no-deps . && useradd --create-home offturn
USER offturn
WORKDIR /home/offturn
ENTRYPOINT ["offturn"]
CMD ["worker"]
