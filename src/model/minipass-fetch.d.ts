declare module "minipass-fetch" {
  export default function fetch(url: string | URL | Request, init: object): Promise<Response>;
}
