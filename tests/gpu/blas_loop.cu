// cuBLAS and a kernel of its own in two threads, each in its default stream, with a graph captured
// beside them and a reset between two rounds. Prints the results.
#include <cublas_v2.h>

#include <cstdio>
#include <cstdlib>
#include <thread>

const int SIDE = 64, CELLS = SIDE * SIDE;

__global__ void fill(float* cells, int seed) { cells[blockIdx.x * SIDE + threadIdx.x] = (threadIdx.x + seed) % 7; }

static void check(int status) {
    if (status) fprintf(stderr, "CUDA error %d\n", status), exit(1);
}

static void multiply(double* total) {
    float *in, *out, first, one = 1, zero = 0;
    cublasHandle_t blas;
    check(cudaMalloc(&in, CELLS * 4) || cudaMalloc(&out, CELLS * 4) || cublasCreate(&blas));
    check(cublasSetStream(blas, cudaStreamPerThread));
    for (int step = 0; step < 2000; step++) {
        fill<<<SIDE, SIDE>>>(in, step);
        check(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, SIDE, SIDE, SIDE, &one, in, SIDE, in, SIDE, &zero, out, SIDE));
        check(cudaMemcpy(&first, out, 4, cudaMemcpyDeviceToHost));
        *total += first;
    }
    check(cublasDestroy(blas));
}

// A stray event would show as a node, or break the capture.
static size_t capture(float* cells) {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t instance;
    size_t nodes;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    fill<<<SIDE, SIDE, 0, stream>>>(cells, 0);
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
    for (int node = 0; node < 3; node++) fill<<<SIDE, SIDE, 0, stream>>>(cells, node);
    check(cudaStreamEndCapture(stream, &graph) || cudaGraphGetNodes(graph, nullptr, &nodes));
    check(cudaGraphInstantiateWithFlags(&instance, graph, 0) || cudaGraphLaunch(instance, stream));
    check(cudaStreamSynchronize(stream) || cudaGraphExecDestroy(instance) || cudaStreamDestroy(stream));
    return nodes;
}

int main() {
    for (int round = 0; round < 2; round++) {
        double totals[2] = {};
        size_t nodes = 0;
        float* cells;
        check(cudaMalloc(&cells, CELLS * 4));
        std::thread first(multiply, &totals[0]), second(multiply, &totals[1]);
        for (int time = 0; time < 200; time++) nodes += capture(cells);
        first.join(), second.join();
        printf("%.0f %.0f %zu\n", totals[0], totals[1], nodes);
        check(cudaDeviceReset());
    }
}
