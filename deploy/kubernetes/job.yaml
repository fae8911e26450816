# A job for the Dask operator, which starts the cluster and removes it when the job ends.
# Push the image of deploy/Dockerfile, and name it and your paths below. Then:
#   scaleprep certificates cluster-tls
#   kubectl create secret tls scaleprep-tls --cert cluster-tls/tls.crt --key cluster-tls/tls.key
#   kubectl create secret generic scaleprep-storage --from-env-file storage.env   # AWS_* variables
#   kubectl apply -f deploy/kubernetes/job.yaml
apiVersion: kubernetes.dask.org/v1
kind: DaskJob
metadata:
  name: scaleprep
spec:
  job:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext: &user { runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000 }
      volumes: &volumes
        - name: tls
          secret: { secretName: scaleprep-tls, defaultMode: 288 } # 0440
      containers:
        - name: job
          image: &image scaleprep:0.1.0
          # The operator's own DASK_SCHEDULER_ADDRESS has no TLS, so the address is given.
          args:
            - scaleprep
            - run
            - s3://bucket/recipe.toml
            - s3://bucket/flights/
            - --output=s3://bucket/ready/
            - --record=s3://bucket/ready.json
            - --scheduler=tls://scaleprep-scheduler:8786
            - --tls=/tls
            - --wait=900
            - --log
          envFrom: &storage
            - secretRef: { name: scaleprep-storage }
          volumeMounts: &mounts
            - { name: tls, mountPath: /tls, readOnly: true }
          resources:
            requests: { cpu: "1", memory: 2Gi }
  cluster:
    spec:
      # The HTTP ports are open even with no dashboard, and have no TLS, so they stay on loopback.
      scheduler:
        spec:
          automountServiceAccountToken: false
          securityContext: *user
          volumes: *volumes
          containers:
            - name: scheduler
              image: *image
              args:
                - dask
                - scheduler
                - --host=$(POD_IP)
                - --port=8786
                - --protocol=tls
                - --tls-ca-file=/tls/tls.crt
                - --tls-cert=/tls/tls.crt
                - --tls-key=/tls/tls.key
                - --no-dashboard
                - --dashboard-address=127.0.0.1:0
              env:
                - name: POD_IP
                  valueFrom: { fieldRef: { fieldPath: status.podIP } }
              ports:
                - { name: tcp-comm, containerPort: 8786, protocol: TCP }
              readinessProbe:
                tcpSocket: { port: tcp-comm }
              volumeMounts: *mounts
              resources:
                requests: { cpu: "1", memory: 2Gi }
        service:
          type: ClusterIP
          selector:
            dask.org/cluster-name: scaleprep
            dask.org/component: scheduler
          ports:
            - { name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP }
      worker:
        replicas: 4
        spec:
          automountServiceAccountToken: false
          securityContext: *user
          volumes: *volumes
          containers:
            - name: worker
              image: *image
              args:
                - dask
                - worker
                - tls://scaleprep-scheduler:8786
                - --name=$(DASK_WORKER_NAME)
                - --nthreads=1
                - --memory-limit=2GiB
                - --tls-ca-file=/tls/tls.crt
                - --tls-cert=/tls/tls.crt
                - --tls-key=/tls/tls.key
                - --no-dashboard
                - --dashboard-address=127.0.0.1:0
              envFrom: *storage
              volumeMounts: *mounts
              resources:
                requests: { cpu: "1", memory: 2Gi }
                limits: { memory: 2Gi }
