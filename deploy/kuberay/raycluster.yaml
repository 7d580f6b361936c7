# A standing cluster that grows from no workers to 16, of 8 slots each.
#
#   kubectl apply -f deploy/kuberay/raycluster.yaml
#   kubectl port-forward service/carve-head-svc 10001 &
#   export RAY_AUTH_TOKEN=$(kubectl get secret carve -o jsonpath='{.data.auth_token}' | base64 -d)
#   carve --address ray://127.0.0.1:10001 -j 64 -- make test
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: carve
spec:
  rayVersion: 2.61.0
  authOptions:
    mode: token
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    idleTimeoutSeconds: 120
  headGroupSpec:
    rayStartParams:
      num-cpus: "0"  # No command runs beside the head.
    template:
      spec:
        restartPolicy: Never
        containers:
          - name: head
            image: registry.example.com/carve:latest  # deploy/Dockerfile, with your toolchain.
            env:
              # Otherwise Ray often fails to start the process that serves a ray:// client.
              - {name: GRPC_ENABLE_FORK_SUPPORT, value: "0"}
            ports:
              - {name: gcs-server, containerPort: 6379}
              - {name: dashboard, containerPort: 8265}
              - {name: client, containerPort: 10001}
            resources:
              requests: {cpu: "2", memory: 4Gi}
              limits: {cpu: "2", memory: 4Gi}
  workerGroupSpecs:
    - groupName: probes
      replicas: 0
      minReplicas: 0
      maxReplicas: 16
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false  # Commands run here.
          containers:
            - name: worker
              image: registry.example.com/carve:latest
              resources:
                requests: {cpu: "8", memory: 16Gi, ephemeral-storage: 20Gi}
                limits: {cpu: "8", memory: 16Gi}
