// The parts of the libraries that the page uses. Debian 12 has no types for them.

declare namespace d3 {
	interface Node<T> {
		data: T;
		depth: number;
		height: number;
		value: number;
		parent: Node<T> | null;
		children?: Node<T>[];
		x: number;
		y: number;
		x0: number;
		x1: number;
		y0: number;
		y1: number;
		descendants(): Node<T>[];
		eachBefore(visit: (node: Node<T>) => void): Node<T>;
	}

	interface Layout {
		<T>(root: Node<T>): Node<T>;
		size(size: [number, number]): this;
	}

	interface Treemap extends Layout {
		round(round: boolean): this;
		paddingInner(pixels: number): this;
		paddingOuter(pixels: number): this;
		paddingTop(pixels: number): this;
	}

	interface Tree extends Layout {
		nodeSize(size: [number, number]): this;
		separation(distance: () => number): this;
	}

	function hierarchy<T>(root: T, children: (data: T) => T[]): Node<T>;
	function partition(): Layout;
	function treemap(): Treemap;
	function tree(): Tree;
}

declare class Chart {
	constructor(canvas: HTMLCanvasElement, configuration: object);
	static defaults: { color: string; borderColor: string };
	static instances: Record<string, Chart>;
	destroy(): void;
}
